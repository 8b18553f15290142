import optuna
import xgboost
from common import X, report, y
from optuna_integration import XGBoostPruningCallback


def studies(library):
    data, valid = library.DMatrix(X[:1000], y[:1000]), library.DMatrix(X[1000:], y[1000:])

    def with_train(trial, eta):
        callbacks = [XGBoostPruningCallback(trial, "valid-rmse")]
        params = {"eta": eta, "max_depth": 2}
        library.train(params, data, 8, evals=[(valid, "valid")], callbacks=callbacks)

    def with_fit(trial, eta):
        callbacks = [XGBoostPruningCallback(trial, "validation_0-rmse")]
        model = library.XGBRegressor(n_estimators=8, max_depth=2, eta=eta, callbacks=callbacks)
        model.fit(X[:1000], y[:1000], eval_set=[(X[1000:], y[1000:])])

    def with_cv(trial, eta):
        callbacks = [XGBoostPruningCallback(trial, "test-rmse")]
        folds = [(list(range(500)), list(range(500, 1000)))]
        library.cv({"eta": eta, "max_depth": 2}, data, 8, folds=folds, callbacks=callbacks)

    for train in with_train, with_fit, with_cv:
        study = optuna.create_study(pruner=optuna.pruners.MedianPruner(1, 2))
        study.optimize(lambda t, train=train: train(t, [0.3, 0.01, 0.5][t.number]) or 0, 3)
        assert [trial.state.name for trial in study.trials] == ["COMPLETE", "PRUNED", "COMPLETE"]
        yield train.__name__, [trial.intermediate_values for trial in study.trials]


if __name__ == "__main__":
    report(**dict(studies(xgboost)))
