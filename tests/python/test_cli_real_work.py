"""Groups, times, offsets, queries, kept columns, intervals, `evaluate` and its report."""

import html.parser
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

import hornbeam as hb

ROWS = 1200
RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": RNG.normal(size=ROWS).round(3), "z": RNG.normal(size=ROWS).round(3)})
Y = (X["x"] + X["z"].abs() + 0.3 * RNG.normal(size=ROWS)).round(3)
WHO = [f"p{each}" for each in RNG.integers(60, size=ROWS)]
WHEN = pd.Timestamp(2024, 1, 1) + pd.to_timedelta(RNG.permutation(ROWS), "h")
TRAIN = "train d.csv --label y --model m.json"
MARKUP = '</text></svg><script>alert("x")</script>&amp;'


def save(name="d.csv", **columns):
    X.assign(**columns).to_csv(name, index=False)


def scores_in(printed):
    lines = (re.split(r"\s{2,}", line.strip()) for line in printed.splitlines())
    return {cells[0]: cells[1:] for cells in lines if len(cells) == 3}


@pytest.mark.parametrize("option", ["group", "time", "query"])
def test_the_command_and_the_estimators_agree(run, option):
    y = Y.clip(0, 3).round() if option == "query" else Y
    key = WHEN if option == "time" else WHO
    save(key=key, y=y)
    run(f"{TRAIN} --{option} key --effort 0.1")
    run("predict m.json d.csv --output p.csv")
    kind = hb.HornbeamRanker if option == "query" else hb.HornbeamRegressor
    argument = {"group": "groups", "query": "qid"}.get(option, option)
    model = kind(effort=0.1).fit(X.assign(key=key), y, **{argument: "key"})
    assert_allclose(pd.read_csv("p.csv")["prediction"], model.predict(X.assign(key=key)), atol=1e-6)


@pytest.mark.parametrize("mode", ["--plain", "--holdout 0.25 --effort 0.1", "--memory-limit 300MB"])
@pytest.mark.parametrize("option", ["group", "time"])
def test_every_hold_out_respects_groups_and_times(run, option, mode):
    number = RNG.integers(40, size=ROWS)
    save(key=number, level=number, y=RNG.normal(size=40)[number])
    score = re.search(r"rmse (\S+)", run(f"{TRAIN} --{option} key {mode}").split("Validation")[1])
    assert float(score[1]) > 0.4


@pytest.mark.parametrize("mode", ["--plain", "--effort 0.1", "--memory-limit 300MB"])
def test_an_offset_is_read_again_for_scoring(run, mode):
    offsets = RNG.normal(2, 1, ROWS).round(3)
    y = RNG.poisson(np.exp(offsets + X["x"] / 2))
    save(offset=offsets, y=y)
    run(f"{TRAIN} --offset offset --set objective=count:poisson {mode}")
    run("predict m.json d.csv --output p.csv")
    assert metrics.r2_score(y, pd.read_csv("p.csv")["prediction"]) > 0.8
    model, constant = map(float, scores_in(run("evaluate m.json d.csv"))["Poisson deviance"])
    flat = np.exp(offsets) * y.sum() / np.exp(offsets).sum()
    assert model < constant == pytest.approx(metrics.mean_poisson_deviance(y, flat), rel=1e-4)
    save("bare.csv")
    assert "offset" in run("predict m.json bare.csv --output p.csv", status=1)


def test_plain_ranking_takes_queries_in_any_order(run):
    save(search=WHO, w=[len(each) for each in WHO], y=Y.clip(0, 3).round())
    run(f"{TRAIN} --query search --weight w --plain")
    model, constant = map(float, scores_in(run("evaluate m.json d.csv"))["ndcg@10"])
    assert constant < 0.7 < 0.9 < model


def test_kept_columns_and_intervals_line_up_with_the_rows(run):
    ids = [f"{row:05}" for row in range(ROWS)]
    save(y=Y)
    run(f"{TRAIN} --time-limit 60 --effort 0.1")
    save("new.csv", id=ids, note='=cmd(),"x"')
    run("predict m.json new.csv --output p.csv --keep id --keep note --keep x --interval 0.8")
    found = pd.read_csv("p.csv", dtype={"id": str})
    assert list(found) == ["id", "note", "x", "prediction", "lower", "upper"]
    assert found["id"].tolist() == ids and set(found["note"]) == {'\'=cmd(),"x"'}
    assert_array_equal(found["x"], X["x"])
    model = hb.HornbeamRegressor()
    model.load_model("m.json")
    assert_allclose(found[["lower", "upper"]], model.predict_interval(X, 0.8), atol=1e-5)
    X.assign(when=WHEN).to_parquet("new.parquet")
    run("predict m.json new.parquet --output p.parquet --keep when --interval")
    assert_array_equal(pd.read_parquet("p.parquet")["when"], WHEN)
    save("clash.csv", prediction=1)
    assert "two columns" in run(
        "predict m.json clash.csv --output p.csv --keep prediction", status=1
    )
    assert "'nope'" in run("predict m.json d.csv --output p.csv --keep nope", status=1)


@pytest.mark.parametrize("task", ["far numbers", "binary", "classes"])
def test_evaluate_gives_scikit_learns_scores(run, task):
    y = {
        "far numbers": Y + 1e9,
        "binary": np.where(Y > 1, "yes", "no"),
        "classes": np.digitize(Y, [0, 1]),
    }[task]
    save(y=y)
    run(f"{TRAIN} --effort 0.1")
    run("predict m.json d.csv --output p.csv")
    save("test.csv", truth=np.char.upper(y) if task == "binary" else y)
    found, predicted = (
        scores_in(run("evaluate m.json test.csv --label truth")),
        pd.read_csv("p.csv"),
    )
    if task == "far numbers":
        expected = {
            "RMSE": (metrics.root_mean_squared_error(y, predicted["prediction"]), np.std(y))
        }
        expected["R²"] = (metrics.r2_score(y, predicted["prediction"]), 0)
    else:
        shares = np.unique(y, return_counts=True)[1] / ROWS
        expected = {
            "accuracy": (np.mean(predicted["prediction"] == y), shares.max()),
            "log loss": (metrics.log_loss(y, predicted.iloc[:, 1:]), -shares @ np.log(shares)),
        }
    for name, pair in expected.items():
        assert_allclose(np.array(found[name], float), pair, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    "settings",
    [
        "objective=survival:cox",
        "objective=survival:aft",
        "objective=reg:quantileerror quantile_alpha=[0.1,0.9]",
    ],
)
def test_evaluate_takes_other_objectives(run, settings):
    save(
        y=np.exp(Y) * np.where(np.arange(ROWS) % 5 == 0 if "survival" in settings else False, -1, 1)
    )
    run(f"{TRAIN} --effort 0.1 --set {settings}")
    *_, (model, constant) = scores_in(run("evaluate m.json d.csv")).values()
    assert float(model) < float(constant)
    run("evaluate m.json d.csv --report r.html")


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.parametrize("has_classes", [True, False])
def test_the_report_is_one_page_in_which_text_stays_text(run, tmp_path, has_classes):
    y = np.where(Y > 1, MARKUP, "plain") if has_classes else Y
    save(y=y, when=WHEN, **{MARKUP: np.where(X["x"] > 0, MARKUP, "other")})
    run(f"{TRAIN} --effort 0.1 --ignore x")
    run("evaluate m.json d.csv --report r.html")
    page = Page((tmp_path / "r.html").read_text())
    assert "script" not in page.tags and not page.attributes & {"src", "href"}
    own = "Confusion matrix" if has_classes else "Residuals and calibration"
    assert {"Scores", own, "Calibration", "Importances", "Main effects", MARKUP} <= {*page.texts}


def test_the_report_shows_a_daily_effect_by_the_hour(run, tmp_path):
    save(y=Y + 5 * (WHEN.hour > 11), when=WHEN)
    run(f"{TRAIN} --effort 0.1")
    run("evaluate m.json d.csv --report r.html")
    assert {"Hour", "Weekday, from Monday"} <= {*Page((tmp_path / "r.html").read_text()).texts}


def test_faults_name_their_cause(run):
    save(y=np.where(Y > 1, "a", "b"), who=[None, *WHO[1:]])
    assert "the group 'who' is missing" in run(f"{TRAIN} --group who", status=1)
    assert "cannot go with --plain" in run(f"{TRAIN} --plain --time-limit 5", status=1)
    run(f"{TRAIN} --ignore who --effort 0.05")
    assert "has no intervals" in run("predict m.json d.csv --output p.csv --interval", status=1)
    save(y="c")
    assert "unseen in training: 'c'" in run("evaluate m.json d.csv", status=1)
    save()
    assert "'y'" in run("evaluate m.json d.csv", status=1)
    hb.XGBRegressor(n_estimators=2).fit(X, Y).save_model("bare.json")
    assert "--label" in run("evaluate bare.json d.csv", status=1)
