"""The page of `hornbeam evaluate --report`. It has no script, and loads nothing."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._inputs.categories import categories_by_column
from .._model.columns import ModelColumns
from .._native import ModelInfo, Table, Task
from ._charts import bars, escaped, plot
from ._outcomes import Outcomes
from ._scoring import SavedModel
from ._terminal import counted

_DRAWN_ROWS = 1500
_MOST_CLASSES = 15
_MOST_FEATURES = 15
_MOST_EFFECTS = 6
_MOST_CATEGORIES = 12
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff; max-width: 900px;
  margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h1 { font-size: 1.5em } h2 { font-size: 1.15em; margin-top: 1.8em } p { color: #555 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3em .8em; text-align: right; border-bottom: 1px solid #e4e4e4 }
th { min-width: 3em } td { white-space: nowrap } th:first-child { text-align: left }
.wide { overflow-x: auto } figure { margin: 0 } figcaption { font-weight: 600 }
.charts { display: grid; gap: 1.2em;
  grid-template-columns: repeat(auto-fill, minmax(min(100%, 380px), 1fr)) }
svg { font-size: 11px; fill: #333 } rect { fill: #2b6cb0 }
path { fill: none; stroke-linecap: round }
.grid { stroke: #e8e8e8 } .ideal { stroke: #888; stroke-dasharray: 4 4 }
.line { stroke: #2b6cb0; stroke-width: 1.5 } .knots { stroke: #2b6cb0; stroke-width: 6 }
.dots { stroke: #2b6cb0; stroke-width: 3; stroke-opacity: .55 }
"""


def explained_rows(info: ModelInfo) -> int:
    return max(1, min(1000, (1 << 22) // (info.outputs * (info.columns + 1))))


def report_page(
    model: SavedModel,
    outcomes: Outcomes,
    scores: Sequence[Sequence[str]],
    sample: Table,
    names: Sequence[str],
    model_name: str,
    data_name: str,
) -> str:
    """`sample` has the rows to explain, with the model's columns, which have the `names`."""
    title = f"{escaped(model_name)} on {escaped(data_name)}"
    label = "" if model.label is None else f"The label is {escaped(model.label)}. "
    body = [
        f"<h1>{title}</h1>",
        f"<p>{label}There are {counted(len(outcomes.labels), 'row')}.</p>",
        "<h2>Scores</h2>",
        "<p>The constant is the single prediction that best fits these labels.</p>",
        _table(["Metric", "Model", "Constant"], scores),
    ]
    if outcomes.classes is not None:
        body += _of_classes(outcomes, outcomes.classes)
    elif model.info.objective.task == Task.REGRESSION:
        body += _of_numbers(outcomes, model.info.objective.has_levels)
    body += _of_features(model, outcomes, sample, names)
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
        f"<title>{title}</title><style>{_STYLE}</style></head><body>\n"
        + "\n".join(body)
        + "\n</body></html>\n"
    )


def _table(headings: Sequence[Any], lines: Sequence[Sequence[Any]], shades: Any = None) -> str:
    def cell(line: int, at: int, text: Any) -> str:
        if shades is None:
            return f"<td>{escaped(text)}</td>"
        return (
            f'<td style="background:rgba(43,108,176,{shades[line, at]:.2f})">{escaped(text)}</td>'
        )

    head = "".join(f"<th>{escaped(text)}</th>" for text in headings)
    rows = ""
    for line, (name, *texts) in enumerate(lines):
        cells = "".join(cell(line, at, text) for at, text in enumerate(texts))
        rows += f"<tr><th>{escaped(name)}</th>{cells}</tr>"
    return f'<div class="wide"><table><tr>{head}</tr>{rows}</table></div>'


def _figures(*charts: tuple[str, str]) -> str:
    figures = (
        f"<figure><figcaption>{escaped(name)}</figcaption>{svg}</figure>" for name, svg in charts
    )
    return f'<div class="charts">{"".join(figures)}</div>'


def _means_by_size(x: np.ndarray, y: np.ndarray, weights: Any = None, bins: int = 12) -> Any:
    """The means of both within ranges of x that have equally many rows."""
    weights = np.ones(len(x)) if weights is None else weights
    edges = np.unique(x)
    if len(edges) > bins:
        edges = np.unique(np.quantile(x, np.arange(bins) / bins, method="lower"))
    which = np.searchsorted(edges, x, side="right")
    totals = np.bincount(which, weights)
    return (np.bincount(which, weights * own)[totals > 0] / totals[totals > 0] for own in (x, y))


def _of_classes(outcomes: Outcomes, classes: list[Any]) -> Iterator[str]:
    labels, chosen = outcomes.labels, outcomes.predictions.argmax(axis=1)
    shown = np.sort(
        np.argsort(-np.bincount(labels, minlength=len(classes)), kind="stable")[:_MOST_CLASSES]
    )
    names = [classes[at] for at in shown] + ["all others"] * (len(shown) < len(classes))
    places = np.full(len(classes), len(shown))
    places[shown] = np.arange(len(shown))
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (places[labels], places[chosen]), 1)
    lines = [(name, *(f"{count:,}" for count in own)) for name, own in zip(names, counts)]
    yield "<h2>Confusion matrix</h2>"
    yield "<p>Each line counts the rows of one class, by the class that was predicted for them.</p>"
    yield _table(["Label", *names], lines, 0.5 * counts / counts.sum(axis=1, keepdims=True).clip(1))

    subject = 1 if len(classes) == 2 else chosen
    chances = outcomes.predictions[np.arange(len(labels)), subject]
    predicted, actual = _means_by_size(chances, labels == subject, outcomes.weights)
    caption = f"Class {classes[1]}" if len(classes) == 2 else "The likeliest class of each row"
    yield "<h2>Calibration</h2><p>Probabilities that are right lie on the dashed line.</p>"
    titles = ("Predicted probability", "Share of the rows")
    yield _figures((caption, plot(predicted, actual, titles, joined=True, slope=1)))


def _of_numbers(outcomes: Outcomes, has_levels: bool) -> Iterator[str]:
    labels = outcomes.labels
    predictions = outcomes.predictions[:, outcomes.predictions.shape[1] // 2 if has_levels else 0]
    drawn = np.random.default_rng(0).permutation(len(labels))[:_DRAWN_ROWS]
    residuals = plot(
        predictions[drawn], (labels - predictions)[drawn], ("Prediction", "Residual"), slope=0
    )
    x, y = _means_by_size(predictions, labels, outcomes.weights)
    means = plot(x, y, ("Mean prediction", "Mean label"), joined=True, slope=1)
    yield "<h2>Residuals and calibration</h2>"
    yield "<p>A residual is the label less the prediction. On the dashed lines they agree.</p>"
    yield _figures(
        (f"Residuals of {counted(len(drawn), 'row')}", residuals), ("Calibration", means)
    )


def _of_features(
    model: SavedModel, outcomes: Outcomes, sample: Table, names: Sequence[str]
) -> Iterator[str]:
    values = model.booster.shap_values(sample, **model.keywords)[:, :, :-1]
    sizes = np.abs(values).mean(axis=0, dtype=float)
    order = np.argsort(-sizes.mean(axis=0), kind="stable")[:_MOST_FEATURES]
    order = order[sizes.mean(axis=0)[order] > 0]
    yield "<h2>Importances</h2>"
    if len(order) == 0:
        yield "<p>No feature changes these predictions.</p>"
        return
    rows = counted(len(values), "row")
    yield f"<p>How far a feature moves the margin, as the mean of {rows}.</p>"
    chart = bars([names[at] for at in order], sizes.mean(axis=0)[order], "Importances")
    yield _figures(("Mean absolute SHAP value", chart))

    cells = ModelColumns(model.booster, sample, by_name=False).values
    charts = []
    for column in order[:_MOST_EFFECTS]:
        output, caption = sizes[:, column].argmax(), names[column]
        if outcomes.classes is not None:
            caption += f", for class {outcomes.classes[output if len(sizes) > 1 else 1]}"
        effects = values[:, output, column]
        charts.append(
            (caption, _effect(model, sample, column, names[column], cells[:, column], effects))
        )
        if _has_times(model, column):
            charts += _cycles(caption, cells[:, column], effects)
    yield "<h2>Main effects</h2>"
    yield "<p>The mean SHAP value of the rows that have about the same value of a feature.</p>"
    yield _figures(*charts)


def _has_times(model: SavedModel, column: int) -> bool:
    return model.table_format is not None and column in model.table_format.time_columns()


def _cycles(caption: str, seconds: np.ndarray, effects: np.ndarray) -> Iterator[tuple[str, str]]:
    """Daily and weekly effects, which cancel out along the time itself."""
    is_known = np.isfinite(seconds)
    # As in the model, a float32 stands for the latest time that rounds to it.
    latest = seconds.astype(float) + np.spacing(np.abs(seconds)) / 2
    times = pa.array(latest[is_known].astype(np.int64), pa.timestamp("s"))
    for title, part in (("Hour", pc.hour), ("Weekday, from Monday", pc.day_of_week)):
        parts, which = np.unique(part(times).to_numpy(), return_inverse=True)
        if len(parts) > 1:
            means = np.bincount(which, effects[is_known]) / np.bincount(which)
            yield caption, plot(parts, means, (title, "Effect"), joined=True, slope=0)


def _effect(
    model: SavedModel, sample: Table, column: int, name: str, cells: np.ndarray, effects: np.ndarray
) -> str:
    is_known = np.isfinite(cells)
    if model.info.feature_types[column : column + 1] != ["c"] and is_known.any():
        x, y = _means_by_size(cells[is_known].astype(float), effects[is_known], bins=20)
        are_times = _has_times(model, column)
        return plot(x, y, (name, "Effect"), joined=True, slope=0, are_times=are_times)
    texts = categories_by_column(model.info).get(column) or categories_by_column(sample).get(column)
    codes, which, counts = np.unique(
        np.where(is_known, cells, -1), return_inverse=True, return_counts=True
    )
    means = np.bincount(which, effects) / counts
    shown = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
    shown = shown[np.argsort(-means[shown], kind="stable")]
    labels = [
        "missing or unseen" if code < 0 else str(texts[code] if texts else code)
        for code in map(int, codes[shown])
    ]
    return bars(labels, means[shown], f"Effect of {name}")
