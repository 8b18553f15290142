"""The pages of the manual, and the examples in them.

Every block of Python, shell, C or C++ is an example that the tests run, after those above it on its
page. One that cannot be run says why on the line before it: `<!-- not run: needs a GPU -->`.
"""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", "examples/README.md"]
PAGES += sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))

_BLOCK = re.compile(
    r"^(?:<!-- not run: (?P<reason>[^\n]+) -->\n)? *```(?P<language>\S*)\n(?P<code>.*?)^ *```",
    re.DOTALL | re.MULTILINE,
)


class Block(NamedTuple):
    place: str
    language: str
    code: str
    reason: str | None  # why it is not run


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def prose_of(page):
    return _BLOCK.sub("", text_of(page))


def blocks_of(page):
    text = text_of(page)
    for match in _BLOCK.finditer(text):
        line = text.count("\n", 0, match.start("code"))
        yield Block(f"{page}:{line}", match["language"], match["code"], match["reason"])


def examples_of(page, *languages):
    return [block for block in blocks_of(page) if block.language in languages and not block.reason]
