import onnxmltools
import onnxruntime
import xgboost
from common import SMALL, X, is_high, report, y
from onnxmltools.convert.common.data_types import FloatTensorType


def converted(model):
    graph = onnxmltools.convert_xgboost(model, initial_types=[("X", FloatTensorType([None, 4]))])
    return onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": X[:50]})


# Softmax trains differently from one release to the next, so this model is held to itself.
several = xgboost.XGBClassifier(**SMALL).fit(X, is_high + (y > 2))
assert abs(converted(several)[1] - several.predict_proba(X[:50])).max() < 1e-5
logistic = {"objective": "binary:logistic", "max_depth": 3}
report(
    regressor=converted(xgboost.XGBRegressor(**SMALL).fit(X, y)),
    classifier=converted(xgboost.XGBClassifier(**SMALL).fit(X, is_high)),
    booster=converted(xgboost.train({"max_depth": 3}, xgboost.DMatrix(X, y), 6)),
    logistic_booster=converted(xgboost.train(logistic, xgboost.DMatrix(X, is_high), 6)),
)
