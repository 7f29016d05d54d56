"""The record of what a folder's work was done with, so that other settings are never mixed in."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from eorhpc.errors import InputError
from eorhpc.files import read_json, write_json

INPUTS_FORMAT = ("eorhpc inputs", 1)


def differences(old: Any, new: Any, name: str = "") -> list[str]:
    """A phrase for each setting that differs between two nested tables."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        return [
            phrase
            for key in {**old, **new}
            for phrase in differences(old.get(key), new.get(key), f"{name}.{key}".lstrip("."))
        ]
    return [] if old == new else [f"{name} was {old} and is now {new}"]


def read_inputs(path: Path | zipfile.Path) -> dict[str, Any]:
    return read_json(path, *INPUTS_FORMAT)["inputs"]


def write_inputs(path: Path, inputs: Mapping[str, Any]) -> None:
    write_json(path, {"inputs": inputs}, *INPUTS_FORMAT)


def require_same_inputs(folder: Path, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    if changes := differences(old, json.loads(json.dumps(new))):
        raise InputError(
            f"{folder} holds work done with other settings: {'; '.join(changes)}.\n"
            "Restore them, or use another --out folder."
        )


def record_inputs(path: Path, inputs: Mapping[str, Any]) -> None:
    """Write the JSON file `path` on a first run; on a later one, refuse any difference."""
    if path.exists():
        require_same_inputs(path.parent, read_inputs(path), inputs)
    else:
        write_inputs(path, inputs)
