"""Fails if a file under src/ includes from a later layer, or includes a header out of its home."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = [
    "base",
    "math",
    "params",
    "model",
    "comm",
    "data",
    "compute",
    "backend",
    "ingest",
    "predict",
    "train",
    "api",
    "capi",
]
# Headers that only some folders may include.
HOMES = {
    r"hornbeam/.*": ("capi/",),
    r"backend/.*": ("backend/", "api/"),
    r"(cuda|cub/|thrust/).*": ("backend/cuda/",),
    r".*intrin\.h": ("backend/cpu/",),
}
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])(.+?)[>"]')


def faults(source: Path) -> Iterator[str]:
    for path in sorted(filter(Path.is_file, source.rglob("*"))):
        name = path.relative_to(source).as_posix()
        layer = name.split("/")[0]
        if layer not in LAYERS:
            yield f"{path}: is in no layer"
            continue
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            if not (match := INCLUDE.match(line)):
                continue
            quote, header = match.groups()
            if quote == '"' and header.split("/")[0] not in LAYERS[: LAYERS.index(layer) + 1]:
                yield f"{path}:{number}: {header} is not in {layer} or a layer before it"
            for pattern, homes in HOMES.items():
                if re.fullmatch(pattern, header) and not name.startswith(homes):
                    yield f"{path}:{number}: only {' and '.join(homes)} may include {header}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1] if len(sys.argv) > 1 else "src"))) or None)
