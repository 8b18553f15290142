"""hornbeam.spark on a local Spark with two task slots."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import statistic_models
from clusters import SAMPLED, model_bytes, queries, slow, table

import hornbeam as hb

pytest.importorskip("pyspark")
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import RegressionEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import ParamGridBuilder, TrainValidationSplit
from pyspark.sql import SparkSession

from hornbeam import spark as shb

FIXTURE = Path(__file__).parents[1] / "fixtures" / "spark" / "format-1"
NUMBERS = list("abcd")


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("PYSPARK_PYTHON", sys.executable)
        environment.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        environment.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
        options = {
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.execution.arrow.maxRecordsPerBatch": "700",
            "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
            "spark.stage.maxConsecutiveAttempts": "1",
        }
        with SparkSession.builder.master("local[2]").config(map=options).getOrCreate() as session:
            yield session


@pytest.fixture(scope="module")
def frame():
    features, y = table()
    features["kind"] = features.kind.cat.codes.astype(np.float32)
    qid, weight = queries()
    return features.assign(
        label=y, grade=np.digitize(y, [0.5, 1.5]), qid=qid, weight=weight, held_out=qid % 4 == 0
    )


def in_spark(spark, frame, partitions=5):
    rows = spark.sparkContext.parallelize(frame.astype(object).to_numpy().tolist(), partitions)
    return spark.createDataFrame(rows, list(frame.columns))


def vectors(column):
    return np.stack([vector.toArray() for vector in column])


@pytest.mark.parametrize(
    ("partitions", "options"),
    [
        (5, {"num_workers": 1}),
        (2, {"num_workers": 2}),
        (5, {"num_workers": 2, "memory_limit": "200MB"}),
    ],
)
def test_the_model_is_that_of_one_process(spark, frame, partitions, options, device):
    columns, types = [*NUMBERS, "kind"], ["q"] * 4 + ["c"]
    params = SAMPLED | {
        "n_estimators": 30,
        "learning_rate": 1.5,
        "early_stopping_rounds": 2,
        "feature_types": types,
    }
    train, test = frame[~frame.held_out], frame[frame.held_out]
    local = hb.XGBRegressor(**params).fit(
        train[columns],
        train.label,
        sample_weight=train.weight,
        eval_set=[(test[columns], test.label)],
        sample_weight_eval_set=[test.weight],
        verbose=False,
    )
    assert local.best_iteration < 27
    data = in_spark(spark, frame, partitions)
    model = shb.SparkXGBRegressor(
        features_col=columns,
        weight_col="weight",
        validation_indicator_col="held_out",
        device=device,
        **params,
        **options,
    ).fit(data)
    assert model_bytes(model) == model_bytes(local)
    assert (
        model.training_summary.validation_objective_history == local.evals_result()["validation_0"]
    )
    assert np.array_equal(
        model.transform(data).toPandas().prediction, local.predict(frame[columns])
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_a_pipeline_with_a_classifier_is_saved_and_loaded(spark, frame, classes, tmp_path):
    frame = frame.assign(grade=frame.grade % classes)
    x = frame[NUMBERS].to_numpy()
    local = hb.XGBClassifier(n_estimators=3).fit(x, frame.grade)
    stages = [
        VectorAssembler(inputCols=NUMBERS, outputCol="features", handleInvalid="keep"),
        shb.SparkXGBClassifier(
            label_col="grade", n_estimators=3, num_workers=2, pred_contrib_col="shap"
        ),
    ]
    Pipeline(stages=stages).save(str(tmp_path / "pipeline"))
    data = in_spark(spark, frame)
    Pipeline.load(str(tmp_path / "pipeline")).fit(data).save(str(tmp_path / "fitted"))
    fitted = PipelineModel.load(str(tmp_path / "fitted"))
    assert model_bytes(fitted.stages[1]) == model_bytes(local)
    scored = fitted.transform(data).toPandas()
    assert np.array_equal(scored.prediction, local.predict(x))
    assert np.array_equal(vectors(scored.probability), local.predict_proba(x))
    assert np.array_equal(vectors(scored.rawPrediction).argmax(axis=1), local.predict(x))
    shap = local.get_booster().predict(hb.DMatrix(x), pred_contribs=True)
    assert np.array_equal(vectors(scored.shap), shap.reshape(len(x), -1))


def test_a_model_with_target_statistics_transforms(spark):
    booster, codes = statistic_models.model_of("folds"), statistic_models.CODES
    names = list(booster.feature_names)
    model = shb.SparkXGBRegressorModel(booster)
    model.setParams(features_cols=names, pred_contrib_col="shap")
    scored = model.transform(in_spark(spark, pd.DataFrame(codes, columns=names), 2)).collect()
    assert np.array_equal([row.prediction for row in scored], booster.inplace_predict(codes))
    assert np.array_equal([row.shap.toArray() for row in scored], booster.shap_values(codes))


def test_a_ranker_sorts_by_query_and_may_cut_one(spark, frame):
    shuffled = frame.sample(frac=1, random_state=0)
    ordered = shuffled.sort_values("qid", kind="stable")
    by_query = ordered.groupby("qid").weight.first()
    local = hb.XGBRanker(n_estimators=3).fit(
        ordered[NUMBERS], ordered.grade, qid=ordered.qid, sample_weight=by_query
    )
    ranker = shb.SparkXGBRanker(
        features_col=NUMBERS,
        label_col="grade",
        qid_col="qid",
        weight_col="weight",
        n_estimators=3,
        num_workers=2,
    )
    assert model_bytes(ranker.fit(in_spark(spark, shuffled))) == model_bytes(local)


def test_sparse_vectors_and_a_worker_without_rows(spark):
    x = scipy.sparse.random(400, 30, 0.2, "csr", np.float32, 0)
    y = np.asarray(x[:, :5].sum(axis=1)).ravel()
    rows = [
        (
            Vectors.dense(row.toarray()[0])
            if number % 7 == 0
            else Vectors.sparse(30, row.indices, row.data),
            float(y[number]),
            number,
        )
        for number, row in enumerate(x)
    ]
    everything = spark.createDataFrame(
        spark.sparkContext.parallelize(rows, 2), ["features", "label", "number"]
    )
    estimator = shb.SparkXGBRegressor(
        enable_sparse_data_optim=True, missing=0, n_estimators=3, num_workers=2
    )
    model = estimator.fit(everything.where("number >= 200"))
    local = hb.XGBRegressor(n_estimators=3).fit(x[200:], y[200:])
    assert model_bytes(model) == model_bytes(local)
    assert np.array_equal(model.transform(everything).toPandas().prediction, local.predict(x))


def test_tuning_sets_parameters(spark, frame):
    estimator = shb.SparkXGBRegressor(features_col=NUMBERS, n_estimators=5)
    grid = ParamGridBuilder().addGrid(estimator.learning_rate, [0.001, 0.4]).build()
    search = TrainValidationSplit(
        estimator=estimator, estimatorParamMaps=grid, evaluator=RegressionEvaluator(), seed=1
    )
    assert search.fit(in_spark(spark, frame, 1)).bestModel.getOrDefault("learning_rate") == 0.4


def test_the_saved_format_still_loads(spark):
    model = shb.SparkXGBRegressorModel.load(str(FIXTURE))
    scored = model.transform(spark.createDataFrame([(0.0,), (3.0,)], ["x"]))
    assert [row.guess for row in scored.collect()] == [1.0, 5.0]
    assert model.training_summary.train_objective_history == {"rmse": [0.0]}
    with pytest.raises(hb.core.XGBoostError, match="not a hornbeam.spark.SparkXGBClassifierModel"):
        shb.SparkXGBClassifierModel.load(str(FIXTURE))


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("Regressor", {"num_workers": 3}, "runs 2 tasks at once"),
        ("Regressor", {"features_col": ["a", "text"]}, "'text' holds string"),
        ("Regressor", {"features_col": "a"}, "must hold vectors or arrays"),
        ("Regressor", {"weight_col": "mass"}, "no column 'mass'"),
        ("Regressor", {"early_stopping_rounds": 2}, "needs validation_indicator_col"),
        ("Regressor", {"n_jobs": 2}, "spark.task.cpus"),
        ("Classifier", {}, "must hold the classes 0, 1"),
        ("Ranker", {}, "needs qid_col"),
    ],
)
def test_bad_input_is_refused(spark, kind, arguments, message):
    data = spark.createDataFrame([(1.0, "x", 0.5)], ["a", "text", "label"])
    with pytest.raises(hb.core.XGBoostError, match=message):
        getattr(shb, f"SparkXGB{kind}")(**{"features_col": ["a"]} | arguments).fit(data)


@pytest.mark.parametrize(
    ("fault", "cause"), [("raise", "no such shard"), ("die", "died|exited|crashed")]
)
def test_a_fault_on_one_worker_fails_the_job(spark, frame, fault, cause):
    def objective(labels, margins):
        if hb.collective.get_rank() == 1:
            if fault == "die":
                os._exit(1)
            raise KeyError("no such shard")
        return margins - labels, np.ones_like(margins)

    estimator = shb.SparkXGBRegressor(features_col=NUMBERS, objective=objective, num_workers=2)
    with pytest.raises(Exception, match=cause):
        estimator.fit(in_spark(spark, frame, 2))


def test_a_job_that_loses_a_worker_goes_on_from_its_checkpoint(spark, frame, tmp_path):
    calls = tmp_path / "calls"

    def objective(labels, margins):
        if hb.collective.get_rank() == 1:
            with calls.open("a") as notes:
                notes.write(".")
            if len(calls.read_text()) == 6:
                os._exit(1)
        return margins - labels, np.ones_like(margins)

    options = SAMPLED | {"objective": objective, "n_estimators": 8}
    expected = hb.XGBRegressor(**options).fit(frame[NUMBERS], frame.label)
    options |= {"checkpoint_dir": tmp_path, "checkpoint_interval": 2, "num_workers": 2}
    with pytest.warns(UserWarning, match="goes on from the last checkpoint"):
        model = shb.SparkXGBRegressor(features_col=NUMBERS, **options).fit(
            in_spark(spark, frame, 2)
        )
    assert model_bytes(model) == model_bytes(expected)
    assert len(calls.read_text()) == 6 + 4 and list(tmp_path.iterdir()) == [calls]


QUICK = {"effort": 0.02, "n_models": 1}


def test_self_tuning_gives_the_bytes_of_one_process(spark, frame, tmp_path):
    rows = frame.assign(
        kind=[f"level {n}" for n in frame.kind], label=np.where(frame.label > 1, "high", "low")
    )
    data, names = in_spark(spark, rows), [*NUMBERS, "kind"]
    rows = data.toPandas()
    expected = hb.HornbeamClassifier(**QUICK).fit(rows[names], rows.label, groups=rows.qid)
    options = {
        "features_col": names,
        "group_col": "qid",
        "pred_contrib_col": "shap",
        "num_workers": 2,
    }
    model = shb.SparkHornbeamClassifier(**QUICK, **options).fit(data)
    assert model_bytes(model) == model_bytes(expected)
    model.save(str(tmp_path / "model"))
    model = shb.SparkHornbeamClassifierModel.load(str(tmp_path / "model"))
    assert model.chosen_params_ == expected.chosen_params_ and list(model.classes_) == [
        "high",
        "low",
    ]
    scored = model.transform(data).toPandas()
    assert list(scored.prediction) == list(expected.predict(rows[names]))
    assert np.array_equal(vectors(scored.probability), expected.predict_proba(rows[names]))
    assert np.allclose(vectors(scored.shap).sum(1), vectors(scored.rawPrediction)[:, 1], atol=1e-4)


@slow
def test_self_tuning_on_vectors_with_validation_rows(spark, frame):
    x, y, held_out = frame[list("abd")].to_numpy(), frame.label, frame.held_out
    assembler = VectorAssembler(inputCols=list("abd"), outputCol="features")
    data = assembler.transform(in_spark(spark, frame))
    expected = hb.HornbeamRegressor(**QUICK)
    expected.fit(x[~held_out], y[~held_out], eval_set=[(x[held_out], y[held_out])])
    model = shb.SparkHornbeamRegressor(**QUICK, validation_indicator_col="held_out").fit(data)
    assert model_bytes(model) == model_bytes(expected)
    assert model.validation_score_ == expected.validation_score_
    assert np.array_equal(model.transform(data).toPandas().prediction, expected.predict(x))
    with pytest.raises(hb.core.XGBoostError, match="gather_rows=True does not take 'memory_limit'"):
        shb.SparkHornbeamRegressor(memory_limit="1GB").fit(data)


def test_self_tuning_that_leaves_the_rows_with_their_tasks(spark, frame):
    x, y, held_out = frame[NUMBERS], frame.grade, frame.held_out
    training = hb.QuantileDMatrix(x[~held_out], y[~held_out])
    valid = hb.QuantileDMatrix(x[held_out], y[held_out], ref=training)
    expected = hb.HornbeamClassifier(**QUICK).fit(training, eval_set=[valid])
    options = {
        "features_col": NUMBERS,
        "label_col": "grade",
        "validation_indicator_col": "held_out",
    }
    estimator = shb.SparkHornbeamClassifier(**QUICK, **options, gather_rows=False, num_workers=2)
    model = estimator.fit(data := in_spark(spark, frame))
    assert model_bytes(model) == model_bytes(expected)
    assert model.validation_score_ == expected.validation_score_
    assert np.array_equal(model.transform(data).toPandas().prediction, expected.predict(x))


def test_a_saved_stage_holds_no_credentials(spark, tmp_path):
    shb.SparkXGBRegressor(checkpoint_dir="memory://key:secret@jobs/a").save(str(tmp_path / "stage"))
    loaded = shb.SparkXGBRegressor.load(str(tmp_path / "stage"))
    assert loaded.getOrDefault("checkpoint_dir") == "memory://jobs/a"
