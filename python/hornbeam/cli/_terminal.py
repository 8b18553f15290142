"""What the command shows. Users' text is shown as it is, never as markup or control codes."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console


def one_line(text: str) -> str:
    """With control characters spelt out."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def printable(text: str) -> str:
    """One line, with any letters that the terminal lacks spelt out too."""
    encoding = sys.stdout.encoding or "utf-8"
    return one_line(text).encode(encoding, "backslashreplace").decode(encoding)


def tell(message: str) -> None:
    print(f"hornbeam: {printable(message)}", file=sys.stderr)


def say(line: str) -> None:
    _console().print(printable(line), soft_wrap=True)


def _console(stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def scores_text(scores: Mapping[str, float]) -> str:
    return ", ".join(
        f"{name} {score:{'.2%' if name == 'accuracy' else '.6g'}}" for name, score in scores.items()
    )


def show_facts(facts: Sequence[tuple[str, str]]) -> None:
    width = max(len(name) for name, _ in facts)
    for name, text in facts:
        say(f"{name:{width}}  {text}")


def show_table(headings: Sequence[str], lines: Sequence[Sequence[str]], top: int = 0) -> None:
    """Each line is a name and its figures. A `top` above 0 shows no more lines than that."""
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    table.add_column(headings[0], overflow="fold")
    for heading in headings[1:]:
        table.add_column(heading, justify="right", no_wrap=True)
    for line in lines[: top or None]:
        table.add_row(*(Text(printable(cell)) for cell in line))
    _console().print(table)
    if 0 < top < len(lines):
        say(f"and {len(lines) - top:,} more; --top 0 shows all")


@contextmanager
def progress_bar(rounds: int | None) -> Iterator[Callable[[float, str], None]]:
    """Yields `show(done, status)`, where `done` is a share if `rounds` is None.

    The bar shows only on a terminal.
    """
    from rich import progress

    console = _console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn("Training"),
        progress.BarColumn(),
        progress.TaskProgressColumn() if rounds is None else progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    with bar:
        task = bar.add_task("", total=1 if rounds is None else rounds)
        yield lambda done, status: bar.update(task, completed=done, description=printable(status))
