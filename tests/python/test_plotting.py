import shutil
from xml.etree import ElementTree

import pandas as pd
import pytest
from samples import X, Y

import hornbeam as hb

pyplot = pytest.importorskip("matplotlib.pyplot")
pyplot.switch_backend("agg")

NAMES = [r"cost in $\nosuch$", 'a "b" \\N', "<b>&amp;", "d|{e}", "Łódź"]


@pytest.fixture(scope="module")
def model():
    return hb.XGBRegressor(n_estimators=3).fit(pd.DataFrame(X, columns=NAMES), X.sum(axis=1) + Y)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture
def graphviz():
    pytest.importorskip("graphviz")
    if not shutil.which("dot"):
        pytest.skip("Graphviz's dot is not installed")


def svg_texts(graph):
    picture = ElementTree.fromstring(graph.pipe(format="svg"))
    return [text.text for text in picture.iter("{http://www.w3.org/2000/svg}text")]


def test_importance_bars_rise_to_the_top_and_names_stay_text(model):
    ax = hb.plot_importance(model, importance_type="gain", values_format="{v:.1f}")
    ax.figure.canvas.draw()
    scores = model.get_booster().get_score(importance_type="gain")
    names = sorted(NAMES, key=scores.get)
    assert [label.get_text() for label in ax.get_yticklabels()] == names
    assert [bar.get_width() for bar in ax.patches] == [scores[name] for name in names]
    assert [text.get_text() for text in ax.texts] == [f"{scores[name]:.1f}" for name in names]


def test_importance_options():
    options = {"max_num_features": 2, "show_values": False, "title": None, "xlim": (0, 9)}
    ax = hb.plot_importance({"a": 3, "b": 1, "c": 2}, **options, color="red")
    assert [label.get_text() for label in ax.get_yticklabels()] == ["c", "a"]
    assert (ax.get_title(), ax.get_xlim(), len(ax.texts)) == ("", (0, 9), 0)
    assert ax.patches[0].get_facecolor() == (1, 0, 0, 1)
    assert hb.plot_importance({"a": 1}, ax=ax) is ax


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ({}, {}, "no splits"),
        ("model.json", {}, "must be a Booster"),
        ({"a": 1}, {"xlim": 3}, "xlim"),
        ({"a": 1}, {"max_num_features": 0}, "max_num_features"),
    ],
)
def test_importance_refuses_bad_input(source, options, message):
    with pytest.raises(ValueError, match=message):
        hb.plot_importance(source, **options)


@pytest.mark.usefixtures("graphviz")
def test_tree_shows_names_as_they_are(model):
    texts = svg_texts(hb.to_graphviz(model))
    assert {text.rpartition("<")[0] for text in texts} >= set(NAMES)


@pytest.mark.usefixtures("graphviz")
def test_tree_options(model):
    graph = hb.to_graphviz(
        model, tree_idx=2, with_stats=True, yes_color="#123456", leaf_node_params={"shape": "box"}
    )
    assert "#123456" in graph.source
    assert graph.source.count('shape="box"') == model.get_booster().get_dump()[2].count("leaf")
    assert "cover=3000" in svg_texts(graph)
    with pytest.warns(FutureWarning, match="tree_idx"):
        assert hb.to_graphviz(model, num_trees=2).source == hb.to_graphviz(model, tree_idx=2).source
    with pytest.raises(IndexError, match="3 trees"):
        hb.to_graphviz(model, tree_idx=3)


@pytest.mark.usefixtures("graphviz")
def test_plot_tree_follows_rankdir():
    model = hb.train({"max_depth": 4}, hb.DMatrix(X, Y), 1)
    (height, width), (turned_height, turned_width) = (
        hb.plot_tree(model, rankdir=rankdir).images[0].get_size() for rankdir in (None, "LR")
    )
    assert turned_height > height
    assert turned_width < width
