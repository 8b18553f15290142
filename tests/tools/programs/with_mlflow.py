import mlflow

mlflow.autolog(exclude_flavors=["sklearn", "spark"])  # before the import, which it then waits for

from pathlib import Path  # noqa: E402

import xgboost  # noqa: E402
from common import SMALL, X, is_high, report, y  # noqa: E402


def what_was_logged():
    run = mlflow.get_run(mlflow.last_active_run().info.run_id)
    uri = f"models:/{mlflow.last_logged_model().model_id}"
    folder = Path(mlflow.artifacts.download_artifacts(uri))
    model = mlflow.models.Model.load(folder)
    requirements = (folder / "requirements.txt").read_text().split()
    # The estimators of the two libraries give `train` their unset arguments differently.
    params = {name: value for name, value in run.data.params.items() if value != "None"}
    return {
        "params": params,
        "metrics": run.data.metrics,
        "artifacts": sorted(a.path for a in mlflow.MlflowClient().list_artifacts(run.info.run_id)),
        "datasets": len(run.inputs.dataset_inputs),
        "class": model.flavors["xgboost"]["model_class"],
        "signature": str(model.signature),
        "requirements": [
            each for each in requirements if each.startswith(("xgboost=", "hornbeam"))
        ],
        "served": mlflow.pyfunc.load_model(uri).predict(X[:20]),
        "loaded": type(mlflow.xgboost.load_model(uri)).__name__,
    }


data, valid = xgboost.DMatrix(X[:1000], y[:1000]), xgboost.DMatrix(X[1000:], y[1000:])
xgboost.train({"max_depth": 3}, data, 6, evals=[(valid, "valid")], early_stopping_rounds=2)
trained = what_was_logged()
xgboost.XGBClassifier(**SMALL).fit(X[:1000], is_high[:1000], eval_set=[(X[1000:], is_high[1000:])])
report(trained=trained, fitted=what_was_logged())
