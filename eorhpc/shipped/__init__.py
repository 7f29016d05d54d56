"""Trained campaigns that come with eorhpc. Each is its folder, as a zip file."""

import zipfile
from pathlib import Path

ARCHIVES = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.zip"))}


def shipped_emulators() -> dict[str, zipfile.Path]:
    """Named `campaign/statistic`. The campaign alone stands for its power spectrum."""
    found = {
        f"{name}/{path.stem}": path
        for name, archive in ARCHIVES.items()
        for path in zipfile.Path(archive, "emulators/").iterdir()
        if path.suffix == ".npz"
    }
    return found | {name: found[f"{name}/delta2"] for name in ARCHIVES}
