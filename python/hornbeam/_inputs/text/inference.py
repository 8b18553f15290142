"""Infers the type of a column of text cells, from all its blocks."""

import functools
from collections.abc import Callable, Iterator

import pyarrow as pa

from .candidates import AnyText, Candidate, HumanWritten, MachineWritten, PaddedCodes
from .categories import KnownCategories
from .expectation import Expectation
from .formats import VARIANTS, ColumnFormat, Converter, Kind
from .notation import Notation

_PROBED_CELLS = 100


class TypeInference:
    """Takes each block of a column, and tries the next candidate type when a block does not fit.

    The first block usually decides. If a later one changes the candidate, all blocks must be added
    again (see `needs_another_pass`), so that the result does not depend on where blocks end.
    `place_of` finds the first cell with a value, for messages.
    """

    def __init__(
        self, name: str, expected: Expectation, notation: Notation, place_of: Callable[[str], str]
    ) -> None:
        self._name, self._expected, self._notation = name, expected, notation
        self._place_of = place_of
        self._later_candidates = self._candidates()
        self._start_candidate = next(self._later_candidates)
        self._candidate = self._start_candidate()
        self._has_blocks = self._has_missed_blocks = self._has_failed = False

    def _candidates(self) -> Iterator[Callable[[], Candidate]]:
        name, expected, notation = self._name, self._expected, self._notation
        if variants := [
            (kind, variant) for kind in expected.kinds for variant in self._variants(kind)
        ]:
            if expected.finds_codes:
                yield functools.partial(MachineWritten, expected, notation, takes_codes=False)
                yield functools.partial(PaddedCodes, name, expected, notation)
            yield functools.partial(MachineWritten, expected, notation, takes_codes=True)
            if expected.trained and (variant := self._preferred(expected.trained.kind)):
                # Trying only training's variant is quicker, and it nearly always fits.
                likely = [(expected.trained.kind, variant)]
                yield functools.partial(HumanWritten, expected, notation, likely, self._preferred)
            yield functools.partial(HumanWritten, expected, notation, variants, self._preferred)
        if "text" in expected.kinds:
            yield functools.partial(AnyText, name, expected, notation)

    def _variants(self, kind: Kind) -> tuple[str, ...]:
        trained = self._expected.trained
        if kind == "clock" and trained and trained.order:
            return (trained.order,)  # the other variant would change the scale
        return VARIANTS.get(kind, ())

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
            if (start := next(self._later_candidates, None)) is None:
                self._has_failed = True
                break
            self._has_missed_blocks = self._has_blocks
            self._start_candidate, self._candidate = start, start()
        self._has_blocks = True

    def _fits(self, cells: pa.ChunkedArray) -> bool:
        # A few cells usually rule a candidate out, which is far cheaper than trying them all.
        probes = "text" in self._expected.kinds and len(cells) > 10 * _PROBED_CELLS
        if (
            probes
            and not self._has_blocks
            and not self._start_candidate().fits(cells[:_PROBED_CELLS])
        ):
            return False
        return self._candidate.fits(cells)

    def needs_another_pass(self) -> bool:
        """Call this after the last block. If it returns True, add all the blocks again."""
        candidate = self._candidate
        if (
            isinstance(candidate, MachineWritten)
            and candidate.holds_only_words
            and "text" in self._expected.kinds
        ):
            *_, self._start_candidate = self._later_candidates
        elif not self._has_missed_blocks:
            return False
        self._candidate = self._start_candidate()
        self._has_blocks = self._has_missed_blocks = self._has_failed = False
        return True

    def _describe(self, cell: str) -> str:
        if not cell:
            return f"column '{self._name}'"
        return f"{self._place_of(cell)}: column '{self._name}' has '{cell[:60]}'"

    @property
    def found(self) -> AnyText | None:
        """The values so far, if they are to be categories."""
        return self._candidate if isinstance(self._candidate, AnyText) else None

    def check_found(self) -> None:
        if self.found:
            self.found.check(self._describe)

    def result(self) -> tuple[Converter, KnownCategories | None]:
        """Raises a ValueError if the column cannot be read, or if its format is ambiguous."""
        if self._has_failed:
            assert isinstance(self._candidate, HumanWritten)
            noun = (self._expected.trained or ColumnFormat()).noun
            problem = f"{self._describe(self._candidate.rejected_cell)}, which is not a {noun}"
            raise self._notation.error(problem, "missing")
        return self._candidate.converter(self._describe), self.found.known if self.found else None
