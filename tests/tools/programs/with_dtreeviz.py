import dtreeviz
import pandas as pd
import xgboost
from common import SMALL, X, report, y

frame = pd.DataFrame(X, columns=list("abcd"))
model = xgboost.XGBRegressor(**SMALL).fit(frame, y)
tree = dtreeviz.model(model, frame, pd.Series(y), tree_index=1, feature_names=list(frame))
report(
    path=tree.explain_prediction_path(frame.iloc[0]),
    leaves=[leaf.nsamples() for leaf in tree.shadow_tree.leaves],
)
