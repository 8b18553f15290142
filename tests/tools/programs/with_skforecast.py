import pandas as pd
import xgboost
from common import SMALL, X, report, y
from skforecast.model_selection import TimeSeriesFold, backtesting_forecaster
from skforecast.recursive import ForecasterRecursive

days = pd.date_range("2020-01-01", periods=len(y))
series = pd.Series(y.round(), days)
exog = pd.DataFrame({"kind": pd.Categorical(X[:, 0].astype(int) % 3), "size": X[:, 1]}, days)
forecaster = ForecasterRecursive(xgboost.XGBRegressor(**SMALL, max_cat_to_onehot=4), lags=2)
folds = TimeSeriesFold(steps=50, initial_train_size=1400, refit=True)
error, _ = backtesting_forecaster(
    forecaster, series, folds, "mean_absolute_error", exog=exog, n_jobs=2, show_progress=False
)
forecaster.fit(series[:-10], exog[:-10])
types = list(forecaster.estimator.get_booster().feature_types)
assert "c" in types
report(types=types, forecast=forecaster.predict(10, exog=exog[-10:]).values, error=error.values)
