"""Fails if a file under src/ includes from a later layer, or includes a header out of its home.

The layers, and their order, are those of the table in docs/architecture.md.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Headers that only some folders may include.
HOMES = {
    r"hornbeam/.*": ("capi/",),
    r"backend/cpu/.*": ("backend/cpu/", "devices/", "booster/"),
    r"backend/cuda/.*": ("backend/cuda/", "devices/", "booster/"),
    r"(cuda|cub/|thrust/).*": ("backend/cuda/",),
    r".*intrin\.h|arm_neon\.h": ("backend/cpu/",),
    r"(sys|linux|mach|base/os)/.*|(unistd|fcntl|pthread|sched|malloc|windows)\.h|csignal": (
        "base/os/",
    ),
}
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])(.+?)[>"]')


def faults(root: Path) -> Iterator[str]:
    table = (root / "docs/architecture.md").read_text(encoding="utf-8")
    layers = [f"{name}/" for name in re.findall(r"^\| `src/([\w/]+)` \|", table, re.MULTILINE)]
    source = root / "src"
    for layer in layers:
        if not (source / layer).is_dir():
            yield f"docs/architecture.md: there is no src/{layer}"
    for path in sorted(filter(Path.is_file, source.rglob("*"))):
        name = path.relative_to(source).as_posix()
        layer = next(filter(name.startswith, layers), "")
        if not layer:
            yield f"{path}: is in no layer of docs/architecture.md"
            continue
        allowed = tuple(layers[: layers.index(layer) + 1])
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            if not (match := INCLUDE.match(line)):
                continue
            quote, header = match.groups()
            is_ours = quote == '"' or header.startswith(tuple(layers))
            if is_ours and (not header.startswith(allowed) or ".." in header):
                yield f"{path}:{number}: {header} is not in {layer} or a layer before it"
            for pattern, homes in HOMES.items():
                if re.fullmatch(pattern, header) and not name.startswith(homes):
                    yield f"{path}:{number}: only {' and '.join(homes)} may include {header}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1] if len(sys.argv) > 1 else "."))) or None)
