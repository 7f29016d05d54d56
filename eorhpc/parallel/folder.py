"""An output folder: one live job at a time."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from eorhpc.errors import InputError
from eorhpc.files import PARTIAL_PATTERN
from eorhpc.parallel.world import World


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
