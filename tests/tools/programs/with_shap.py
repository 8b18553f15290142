import pandas as pd
import shap
import xgboost
from common import SMALL, X, is_high, report, y

frame = pd.DataFrame(X, columns=list("abcd"))
regressor = xgboost.XGBRegressor(**SMALL).fit(frame, y)
classifier = xgboost.XGBClassifier(**SMALL).fit(X, is_high)
booster = xgboost.train({"max_depth": 3}, xgboost.DMatrix(X, y), 6)
with_categories = frame.assign(a=frame["a"].astype(int).mod(3).astype("category"))
categorical = xgboost.XGBRegressor(**SMALL, max_cat_to_onehot=4).fit(with_categories, y)
explanation = shap.TreeExplainer(regressor)(frame[:20])
on_background = shap.TreeExplainer(classifier, X[:50], model_output="probability")
report(
    values=explanation.values,
    base_values=explanation.base_values,
    booster=shap.TreeExplainer(booster).shap_values(xgboost.DMatrix(X[:20])),
    interactions=shap.TreeExplainer(classifier).shap_interaction_values(X[:5]),
    interventional=on_background.shap_values(X[:20]),
    categorical=shap.TreeExplainer(categorical).shap_values(with_categories[:20]),
    chosen=type(shap.Explainer(regressor)).__name__,
)
