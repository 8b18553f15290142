"""Small charts as SVG, for a web page. All text is escaped."""

import datetime
import html
import math
from collections.abc import Iterator, Sequence

import numpy as np

from ._terminal import one_line

_WIDTH, _HEIGHT = 420, 280
_LEFT, _RIGHT, _TOP, _BOTTOM = 66, 402, 10, 236
_LABEL_LETTERS = 24
_DAY = 86_400


def escaped(text: object) -> str:
    return html.escape(one_line(str(text)))


def _text(x: float, y: float, text: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{more}>{escaped(text)}</text>'


def _svg(parts: Sequence[str], height: int, description: str) -> str:
    return (
        f'<svg viewBox="0 0 {_WIDTH} {height}" role="img" aria-label="{escaped(description)}">'
        f"{''.join(parts)}</svg>"
    )


class _Axis:
    def __init__(self, values: np.ndarray, start: float, end: float, are_times: bool) -> None:
        finite = values[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
        margin = 0.04 * (high - low) or max(abs(low), 1) / 2
        self.low, self.high = low - margin, high + margin
        self._start, self._end = start, end
        self._are_times = are_times and self.low > -6e10 and self.high < 2e11

    def place(self, values: np.ndarray | float) -> np.ndarray:
        shares = (np.asarray(values, float) - self.low) / (self.high - self.low)
        return self._start + np.clip(shares, 0, 1) * (self._end - self._start)

    def ticks(self) -> Iterator[tuple[float, str]]:
        span = self.high - self.low
        if self._are_times:
            epoch = datetime.datetime(1970, 1, 1)
            for value in np.linspace(self.low, self.high, 9)[1::3]:
                time = epoch + datetime.timedelta(seconds=value)
                yield value, f"{time:%Y-%m-%d}" if span > 4 * _DAY else f"{time:%m-%d %H:%M}"
            return
        unit = 10 ** math.floor(math.log10(span / 5))
        step = next(unit * factor for factor in (1, 2, 5, 10) if span / (unit * factor) <= 5)
        digits = 2 + math.ceil(math.log10(max(-self.low, self.high) / step + 1))
        for number in range(math.ceil(self.low / step), math.floor(self.high / step) + 1):
            yield number * step, f"{number * step:,.{max(digits, 6)}g}"


def plot(
    x: np.ndarray,
    y: np.ndarray,
    titles: tuple[str, str],
    *,
    joined: bool = False,
    slope: float | None = None,
    are_times: bool = False,
) -> str:
    """Dots, or a line through them. `slope` draws a line of reference through the origin."""
    is_drawn = np.isfinite(x) & np.isfinite(y)
    x, y = x[is_drawn].astype(float), y[is_drawn].astype(float)
    across = _Axis(np.append(x, y) if slope else x, _LEFT, _RIGHT, are_times)
    up = _Axis(y if slope is None else np.append(y, slope * x), _BOTTOM, _TOP, False)
    parts = []
    for value, text in across.ticks():
        at = float(across.place(value))
        parts += [f'<path class="grid" d="M{at:.1f} {_TOP}V{_BOTTOM}"/>', _text(at, 251, text)]
    for value, text in up.ticks():
        at = float(up.place(value))
        line = f'<path class="grid" d="M{_LEFT} {at:.1f}H{_RIGHT}"/>'
        parts += [line, _text(_LEFT - 5, at + 4, text, "end")]
    if slope is not None:
        ends = np.array([across.low, across.high])
        (left, right), (low, high) = across.place(ends), up.place(slope * ends)
        parts.append(f'<path class="ideal" d="M{left:.1f} {low:.1f}L{right:.1f} {high:.1f}"/>')
    points = [f"{a:.1f} {b:.1f}" for a, b in zip(across.place(x), up.place(y))]
    if joined and points:
        parts.append(f'<path class="line" d="M{"L".join(points)}"/>')
    dots = "".join(f"M{point}h0" for point in points)
    parts.append(f'<path class="{"knots" if joined else "dots"}" d="{dots}"/>')
    parts.append(_text((_LEFT + _RIGHT) / 2, _HEIGHT - 8, _shortened(titles[0], 56)))
    parts.append(_text(-_BOTTOM / 2, 11, titles[1], more=' transform="rotate(-90)"'))
    return _svg(parts, _HEIGHT, f"{titles[1]} against {titles[0]}")


def _shortened(text: str, letters: int = _LABEL_LETTERS) -> str:
    """Long names often differ only at one end, so both ends stay."""
    return text if len(text) <= letters else f"{text[: letters // 2]}…{text[1 - letters // 2 :]}"


def bars(names: Sequence[str], values: np.ndarray, description: str) -> str:
    axis, parts = _Axis(np.append(values, 0), 165, 355, False), []
    zero = float(axis.place(0))
    for line, (name, value) in enumerate(zip(names, values)):
        end, top = float(axis.place(value)), 4 + 20 * line
        parts += [
            f"<g><title>{escaped(name)}</title>",
            _text(160, top + 12, _shortened(name), "end"),
            f'<rect x="{min(zero, end):.1f}" y="{top}" width="{abs(end - zero):.1f}" height="15"/>',
            _text(max(zero, end) + 4, top + 12, f"{float(f'{value:.3g}'):,g}", "start"),
            "</g>",
        ]
    return _svg(parts, 8 + 20 * len(names), description)
