"""An output folder: one live job at a time, and one set of inputs."""

import errno
import fcntl
import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from eorhpc.errors import InputError
from eorhpc.files import PARTIAL_PATTERN, read_json, write_json
from eorhpc.parallel.world import World

INPUTS_FORMAT = ("eorhpc inputs", 1)


def _lock(file: IO, kind: int) -> bool:
    """False on a cluster file system that has no locks. Renames still keep every file whole."""
    try:
        fcntl.flock(file, kind)
    except OSError as error:
        if error.errno in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            return False
        raise
    return True


@contextmanager
def claim_folder(world: World, folder: Path, shared: bool = False) -> Iterator[None]:
    """Create `folder` and keep other jobs out. The claim dies with the process that holds it.

    The parts of a job array each hold a `shared` claim, which admits the others.
    """
    with ExitStack() as held:

        def claim() -> None:
            try:
                folder.mkdir(parents=True, exist_ok=True)
                lock = held.enter_context((folder / ".lock").open("a+"))
            except OSError as error:
                raise InputError(
                    f"Cannot write to the folder {folder}: {error.strerror}."
                ) from None
            try:
                locked = _lock(lock, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"Another job is running in {folder}. Wait, or stop it.") from None
            if locked and not shared:
                _remove_partial_files(folder)

        world.on_root(claim)
        yield


@contextmanager
def in_turn(world: World, folder: Path) -> Iterator[None]:
    """Wait until no other job that shares `folder` is inside such a block."""
    with ExitStack() as held:
        world.on_root(
            lambda: _lock(held.enter_context((folder / ".turn").open("a+")), fcntl.LOCK_EX)
        )
        yield


def _remove_partial_files(folder: Path, depth: int = 2) -> None:
    """Clear up after a killed job, but not in a subfolder that is another job's."""
    for leftover in folder.glob(PARTIAL_PATTERN):
        leftover.unlink()
    for inner in folder.glob("*/") if depth else ():
        if not os.path.lexists(inner / ".lock"):
            _remove_partial_files(inner, depth - 1)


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
