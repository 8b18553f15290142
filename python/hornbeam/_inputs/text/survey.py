"""Decides what a column of text cells holds, from all its blocks."""

import functools
from collections.abc import Callable, Iterator

import pyarrow as pa

from .categories import KnownCategories
from .expectation import Expectation
from .forms import WAYS, Converter, Form, Kind
from .notation import Notation
from .stages import Categories, Codes, Plain, Stage, Written

_PROBED_CELLS = 100


class Survey:
    """Takes every block of a column, and goes on to the next stage whenever one does not fit.

    Most columns are settled by their first block. One that turns out otherwise later needs all its
    blocks again: see `needs_another_pass`. So the result does not depend on how rows are cut.
    `place_of` finds the first cell with a value, for messages.
    """

    def __init__(
        self, name: str, expected: Expectation, notation: Notation, place_of: Callable[[str], str]
    ) -> None:
        self._name, self._expected, self._notation = name, expected, notation
        self._place_of = place_of
        self._later_stages = self._stages()
        self._start_stage = next(self._later_stages)
        self._stage = self._start_stage()
        self._has_blocks = self._has_missed_blocks = self._has_failed = False

    def _stages(self) -> Iterator[Callable[[], Stage]]:
        name, expected, notation = self._name, self._expected, self._notation
        if ways := [(kind, way) for kind in expected.kinds for way in self._ways(kind)]:
            if expected.finds_codes:
                yield functools.partial(Plain, expected, notation, takes_codes=False)
                yield functools.partial(Codes, name, expected, notation)
            yield functools.partial(Plain, expected, notation, takes_codes=True)
            if expected.trained and (way := self._preferred(expected.trained.kind)):
                # Trying one way is quicker, and it nearly always fits.
                likely = [(expected.trained.kind, way)]
                yield functools.partial(Written, expected, notation, likely, self._preferred)
            yield functools.partial(Written, expected, notation, ways, self._preferred)
        if "text" in expected.kinds:
            yield functools.partial(Categories, name, expected, notation)

    def _ways(self, kind: Kind) -> tuple[str, ...]:
        trained = self._expected.trained
        if kind == "clock" and trained and trained.order:
            return (trained.order,)  # the other way would change the scale
        return WAYS.get(kind, ())

    def _preferred(self, kind: Kind) -> str | None:
        trained = self._expected.trained
        if kind == "number":
            return self._notation.decimal_for(trained)[0]
        order = trained.order if trained else None
        return (order or "hm") if kind == "clock" else self._notation.date_order or order

    def add(self, cells: pa.ChunkedArray) -> None:
        if self._has_missed_blocks or self._has_failed:
            return
        while not self._fits(cells):
            if (start := next(self._later_stages, None)) is None:
                self._has_failed = True
                break
            self._has_missed_blocks = self._has_blocks
            self._start_stage, self._stage = start, start()
        self._has_blocks = True

    def _fits(self, cells: pa.ChunkedArray) -> bool:
        # Most text shows itself in a few cells, at a small part of the cost.
        probes = "text" in self._expected.kinds and len(cells) > 10 * _PROBED_CELLS
        if probes and not self._has_blocks and not self._start_stage().fits(cells[:_PROBED_CELLS]):
            return False
        return self._stage.fits(cells)

    def needs_another_pass(self) -> bool:
        """Ends a pass."""
        stage = self._stage
        if isinstance(stage, Plain) and stage.holds_only_words and "text" in self._expected.kinds:
            *_, self._start_stage = self._later_stages
        elif not self._has_missed_blocks:
            return False
        self._stage = self._start_stage()
        self._has_blocks = self._has_missed_blocks = self._has_failed = False
        return True

    def _describe(self, cell: str) -> str:
        if not cell:
            return f"column '{self._name}'"
        return f"{self._place_of(cell)}: column '{self._name}' has '{cell[:60]}'"

    @property
    def found(self) -> Categories | None:
        """The values so far, if they are to be categories."""
        return self._stage if isinstance(self._stage, Categories) else None

    def check_found(self) -> None:
        if self.found:
            self.found.check(self._describe)

    def result(self) -> tuple[Converter, KnownCategories | None]:
        """Raises a ValueError if the column cannot be read, or could be in two ways."""
        if self._has_failed:
            assert isinstance(self._stage, Written)
            noun = (self._expected.trained or Form()).noun
            problem = f"{self._describe(self._stage.misfit)}, which is not a {noun}"
            raise self._notation.error(problem, "missing")
        return self._stage.converter(self._describe), self.found.known if self.found else None
