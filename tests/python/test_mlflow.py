"""Logging to MLflow and loading back, with a store in a temporary folder."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from model_kinds import FRAME, GRADE, SIGNAL, coded, model_of
from numpy.testing import assert_array_equal
from statistic_models import SALES, SOLD

import hornbeam as hb

mlflow = pytest.importorskip("mlflow")
pytestmark = pytest.mark.usefixtures("mlflow_store")

STORED = Path(__file__).parents[1] / "fixtures" / "mlflow" / "classifier-1"


def test_a_classifier_is_logged_registered_and_loaded():
    labels = np.array(["low", "middling", "high"])[GRADE]
    frame = FRAME[["size", "town"]].astype({"town": object}).fillna({"town": "?"})
    model = hb.XGBClassifier(learning_rate=1, early_stopping_rounds=2, missing=0, n_jobs=1)
    model.fit(frame[:400], labels[:400], eval_set=[(frame[400:], labels[400:])], verbose=False)
    with mlflow.start_run():
        logged = hb.mlflow.log_model(
            model, input_example=frame[:99], registered_model_name="grades"
        )
    assert logged.signature.inputs.input_names() == ["size", "town"]
    loaded = hb.mlflow.load_model("models:/grades/1")
    assert type(loaded) is hb.XGBClassifier and loaded.best_iteration == model.best_iteration
    assert (loaded.learning_rate, loaded.missing, loaded.n_jobs) == (1, 0, None)
    assert_array_equal(loaded.predict_proba(frame), model.predict_proba(frame))
    served = mlflow.pyfunc.load_model(logged.model_uri)
    assert_array_equal(served.predict(frame), model.predict(frame))


def test_an_estimator_with_target_statistics_is_saved_and_loaded():
    frame, labels = SALES, SOLD > 0
    model = hb.HornbeamClassifier(effort=0.05, n_estimators=5, class_weight={False: 2, True: 1})
    with pytest.warns(UserWarning, match="class_weight is not stored"):
        hb.mlflow.save_model(model.fit(frame, labels), "saved")
    loaded = hb.mlflow.load_model("saved")
    assert model.target_statistics_ and type(loaded) is hb.HornbeamClassifier
    assert (loaded.effort, loaded.class_weight) == (0.05, None)
    assert_array_equal(loaded.predict_proba(frame), model.predict_proba(frame))
    assert_array_equal(mlflow.pyfunc.load_model("saved").predict(frame), model.predict(frame))


def test_a_booster_is_logged_and_loaded():
    booster = model_of("vector classes")
    with mlflow.start_run():
        logged = hb.mlflow.log_model(booster, extra_pip_requirements=["pandas"])
    assert hb.mlflow.load_model(logged.model_uri).save_raw() == booster.save_raw()
    served = mlflow.pyfunc.load_model(logged.model_uri)
    assert_array_equal(served.predict(FRAME), booster.inplace_predict(FRAME))
    needs = Path(mlflow.pyfunc.get_model_dependencies(logged.model_uri)).read_text().split()
    assert "pandas" in needs


def installed_from(origin, monkeypatch):
    """Puts an installer's record of Hornbeam ahead of any real one."""
    record = Path("site", f"hornbeam-{hb.__version__}.dist-info")
    record.mkdir(parents=True)
    (record / "METADATA").write_text(f"Name: hornbeam\nVersion: {hb.__version__}\n")
    if origin is not None:
        (record / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(record.parent.absolute())


def own_requirements(model):
    hb.mlflow.save_model(model, "saved")
    lines = Path("saved/requirements.txt").read_text().splitlines()
    return [line.replace(" ", "") for line in lines if line.startswith("hornbeam")]


@pytest.mark.parametrize(
    ("origin", "source"),
    [
        ({"url": "file:///src/hornbeam", "dir_info": {}}, "file:///src/hornbeam"),
        (
            {"url": "file:///hb.whl", "archive_info": {"hashes": {"sha256": "ab12"}}},
            "file:///hb.whl#sha256=ab12",
        ),
        (
            {
                "url": "file:///repository",
                "vcs_info": {"vcs": "git", "commit_id": "cd34"},
                "subdirectory": "hb",
            },
            "git+file:///repository@cd34#subdirectory=hb",
        ),
    ],
)
def test_a_model_requires_hornbeam_from_where_it_was_installed(origin, source, monkeypatch):
    installed_from(origin, monkeypatch)
    model = hb.XGBRegressor(n_estimators=1).fit(coded(), SIGNAL)
    assert own_requirements(model) == [f"hornbeam[scikit-learn]@{source}"]


def test_a_model_never_requires_the_bare_name(monkeypatch):
    installed_from(None, monkeypatch)
    with pytest.warns(UserWarning, match="leave Hornbeam out"):
        assert own_requirements(model_of("vector classes")) == []


def test_arguments_that_are_code_are_left_out():
    def worst(labels, predictions):
        return np.abs(labels - predictions).max()

    model = hb.XGBRegressor(n_estimators=2, eval_metric=worst, feature_weights=np.ones(6))
    with pytest.warns(UserWarning, match="eval_metric is not stored"):
        hb.mlflow.save_model(model.fit(coded(), SIGNAL), "saved")
    loaded = hb.mlflow.load_model("saved")
    assert loaded.eval_metric is None and loaded.feature_weights == [1] * 6
    assert_array_equal(loaded.predict(coded()), model.predict(coded()))


def test_a_stored_model_of_format_1_loads():
    model = hb.mlflow.load_model(STORED)
    assert model.predict([[0.0], [1.0], [-9.0]]).tolist() == ["no", "yes", "yes"]


def test_what_is_not_ours_is_refused():
    with pytest.raises(TypeError, match="Booster or a fitted estimator"):
        hb.mlflow.save_model("model.ubj", "saved")
    shutil.copytree(STORED, "later")
    Path("later/data/hornbeam/hornbeam.json").write_text(json.dumps({"version": 2}))
    with pytest.raises(ValueError, match="later release"):
        hb.mlflow.load_model("later")
    mlflow.pyfunc.save_model("other", loader_module="json", pip_requirements=["numpy"])
    with pytest.raises(ValueError, match="not stored by hornbeam.mlflow"):
        hb.mlflow.load_model("other")
