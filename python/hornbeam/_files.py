"""Writing files so that a failure leaves the old content in place."""

import os
import tempfile
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    path = Path(path)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".hornbeam-") as scratch:
        with open(Path(scratch, path.name), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(file.name, path)
