"""Requirements that name the place from which pip installed one of our distributions.

They never give the bare name, under which a package index may offer anybody's code.
"""

import json
from importlib import metadata

from .warnings import warn


def own_requirement(extras: str = "") -> list[str]:
    """Hornbeam's requirement for a stored model, or none and a warning."""
    requirement = requirement_for("hornbeam", extras)
    if requirement is None:
        warn(
            "the model's requirements leave Hornbeam out, since it is not known where it was "
            "installed from: name its wheel or repository in pip_requirements"
        )
    return [] if requirement is None else [requirement]


def requirement_for(distribution: str, extras: str = "") -> str | None:
    """With the folder, archive or commit that the installer recorded, by PEP 610."""
    installed = next(iter(metadata.distributions(name=distribution)), None)
    if installed is None or (text := installed.read_text("direct_url.json")) is None:
        return None
    origin = json.loads(text)
    url = origin["url"]
    if repository := origin.get("vcs_info"):
        url = f"{repository['vcs']}+{url}@{repository['commit_id']}"
    details = {
        "sha256": origin.get("archive_info", {}).get("hashes", {}).get("sha256"),
        "subdirectory": origin.get("subdirectory"),
    }
    fragment = "&".join(f"{name}={value}" for name, value in details.items() if value)
    return f"{distribution}{extras} @ {url}" + (f"#{fragment}" if fragment else "")
