"""What every file that we write has in common: it appears whole, and it carries a version."""

import json
import os
import tokenize
import uuid
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from eorhpc.errors import InputError

PARTIAL_PATTERN = ".*." + "[0-9a-f]" * 32 + ".partial"
#: What a damaged npz file raises, depending on where the damage lies.
UNREADABLE = (
    *(OSError, ValueError, EOFError, KeyError, RuntimeError, SyntaxError),
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError),
)


def partial_path(path: Path) -> Path:
    """A fresh hidden name beside `path`, to write under until the file is whole."""
    return path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")


def put_in_place(partial: Path, path: Path) -> None:
    """Rename a finished file, once its bytes would survive a crash of the machine."""
    with partial.open("rb") as file:
        os.fsync(file.fileno())
    partial.replace(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write; it becomes `path` only if the block finishes."""
    partial = partial_path(path)
    try:
        yield partial
        put_in_place(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def format_header(name: str, version: int) -> dict[str, Any]:
    return {"format": name, "format_version": version}


def check_format(
    path: Path | zipfile.Path, header: Mapping[str, Any], name: str, version: int
) -> None:
    """Refuse a file whose `format` is not `name`, or whose `format_version` is newer than ours."""
    if str(header.get("format")) != name or "format_version" not in header:
        raise InputError(f"{path} is not an {name} file.")
    if int(header["format_version"]) > version:
        raise InputError(
            f"{path} has format version {header['format_version']}, and this eorhpc reads up to "
            f"{version}. Upgrade eorhpc."
        )


def write_arrays(path: Path, arrays: Mapping[str, Any], name: str, version: int) -> None:
    """Write an npz file of format `name`."""
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **format_header(name, version), **arrays)


def read_arrays(
    path: Path | zipfile.Path, name: str, version: int, only: Collection[str] | None = None
) -> dict[str, np.ndarray]:
    """Read what `write_arrays` wrote, or `only` some of it."""
    try:
        with path.open("rb") as file:
            archive = np.lib.npyio.NpzFile(file)
            wanted = archive if only is None else [*only, "format", "format_version"]
            arrays = {key: archive[key] for key in wanted}
    except UNREADABLE as error:
        raise InputError(f"Cannot read {path} as an {name} file: {error}") from None
    check_format(path, arrays, name, version)
    del arrays["format"], arrays["format_version"]
    return arrays


def write_json(path: Path, content: Mapping[str, Any], name: str, version: int) -> None:
    """Write a JSON file of format `name`."""
    write_text(path, json.dumps({**format_header(name, version), **content}, indent=2) + "\n")


def read_json(path: Path | zipfile.Path, name: str, version: int) -> dict[str, Any]:
    """Read what `write_json` wrote."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as an {name} file: {error}") from None
    check_format(path, content if isinstance(content, dict) else {}, name, version)
    return content


def hdf5_stem(path: Path) -> Path:
    """What the names of the files beside an HDF5 file start with."""
    return path.with_suffix("") if path.suffix in (".h5", ".hdf5") else path


def hdf5_datasets(file: Any) -> dict[str, Any]:
    """Every dataset of an open HDF5 file, by its path."""
    import h5py  # loads MPI's libraries, which most users of this module do without

    names: list[str] = []
    file.visit(names.append)
    return {name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}
