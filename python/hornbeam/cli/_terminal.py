"""What the command shows. Users' text is shown as it is, never as markup or control codes."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console


def printable(text: str) -> str:
    """One line, with control characters, and letters that the terminal lacks, spelt out."""
    line = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    encoding = sys.stdout.encoding or "utf-8"
    return line.encode(encoding, "backslashreplace").decode(encoding)


def tell(message: str) -> None:
    print(f"hornbeam: {printable(message)}", file=sys.stderr)


def say(line: str) -> None:
    _console().print(printable(line), soft_wrap=True)


def _console(stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def show_shares(heading: str, measure: str, shares: Iterable[tuple[str, float]]) -> None:
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    table.add_column(heading, overflow="fold")
    table.add_column(measure, justify="right", no_wrap=True)
    for name, share in shares:
        table.add_row(Text(printable(name)), f"{share:.1%}")
    _console().print(table)


@contextmanager
def progress_bar(total: int) -> Iterator[Any]:
    """Yields `advance(status)`. The bar shows only on a terminal."""
    from rich import progress

    console = _console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn("Training"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    with bar:
        task = bar.add_task("", total=total)
        yield lambda status: bar.update(task, advance=1, description=printable(status))
