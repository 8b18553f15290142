import pickle

from common import X, is_high, report, y
from flaml import AutoML

FIXED = {"subsample": 1.0, "colsample_bylevel": 1.0, "colsample_bytree": 1.0}
results = {}
for learner, task, labels in ("xgboost", "regression", y), ("xgb_limitdepth", "binary", is_high):
    fixed = FIXED | ({} if learner == "xgboost" else {"max_depth": 3})
    search = AutoML()
    search.fit(
        X,
        labels,
        task=task,
        estimator_list=[learner],
        custom_hp={learner: {name: {"domain": value} for name, value in fixed.items()}},
        max_iter=6,
        eval_method="holdout",
        n_jobs=1,
        seed=0,
        verbose=0,
    )
    again = pickle.loads(pickle.dumps(search))
    results[learner] = [search.best_config, search.best_loss, again.predict(X[:20])]
report(**results)
