"""Matching the names of columns."""

from collections.abc import Sequence

from .._inputs.text.spelling import comparison_key, quoted_list


def match_names(wanted: Sequence[str], names: Sequence[str]) -> list[str | None]:
    """For each wanted name the same one, or else the only one that differs in case or spacing."""
    exact, taken = set(names), set(wanted)
    similar: dict[str, list[str]] = {}
    for name in names:
        if name not in taken:
            similar.setdefault(comparison_key(name), []).append(name)
    found = ([name] if name in exact else similar.get(comparison_key(name), []) for name in wanted)
    return [matches[0] if len(matches) == 1 else None for matches in found]


def find_columns(wanted: Sequence[str], names: Sequence[str], path: str) -> list[str]:
    found = match_names(wanted, names)
    if absent := [name for name, match in zip(wanted, found) if match is None]:
        raise ValueError(
            f"{path}: there is no column {quoted_list(absent)}; "
            f"the columns are {quoted_list(names, 30)}"
        )
    return [name for name in found if name is not None]
