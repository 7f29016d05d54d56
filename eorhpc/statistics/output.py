"""The file that `eorhpc stats` writes."""

import os
from importlib.metadata import version
from pathlib import Path
from posixpath import basename

import h5py
import numpy as np

from eorhpc.errors import InputError
from eorhpc.files import check_format, format_header, hdf5_datasets, replacing
from eorhpc.parallel.shards import Shards
from eorhpc.statistics.cubes import Cube
from eorhpc.statistics.power import LEGENDRE
from eorhpc.statistics.request import Request

FORMAT = ("eorhpc statistics", 1)
#: The datasets that have a row for each cube, by the power of its unit and of Mpc in theirs.
MEASURED = {
    "power": (2, 3),
    "multipoles": (2, 3),
    "delta2": (2, 0),
    "bispectrum": (3, 6),
    "delta3": (3, 0),
}
WAVENUMBERS = ("k", "k1", "k_edges", "k1_edges")


def write_statistics(
    path: Path, rows: list[list[Cube]], request: Request, inputs: str, shards: Shards
) -> None:
    first, redshifts = rows[0][0], np.array([row[0].redshift for row in rows])
    with replacing(path) as partial, h5py.File(partial, "w") as file:
        file.attrs.update(format_header(*FORMAT))
        file.attrs.update(eorhpc_version=version("eorhpc"), inputs=inputs, cube_unit=first.unit)
        file.attrs.update(box_size=first.grid.box_size, cells=first.grid.shape)
        if np.all(redshifts == redshifts[0]):
            file.attrs["redshift"] = redshifts[0]
        if request.observation:
            file.attrs["observation"] = request.observation
        fixed = {
            name.replace("shell_", "shells/k_"): edges
            for name, edges in vars(request).items()
            if name.endswith("_edges") and edges is not None
        }
        if np.isfinite(redshifts).any():
            fixed["redshifts"] = redshifts
        if request.multipoles:
            fixed["orders"] = list(LEGENDRE)
        if request.k1_edges:
            fixed["is_exact"] = np.isin(request.k1_edges[1:], request.exact_edges(first.grid))
        names = [[os.fsencode(c.path).decode(errors="backslashreplace") for c in r] for r in rows]
        fixed["files"] = np.array(names, h5py.string_dtype())

        def create(name: str, **content: object) -> None:
            file.create_dataset(name, **content).attrs["units"] = _units(name, first.unit)

        for name, values in fixed.items():
            create(name, data=values)
        for shard in shards:
            order = np.argsort(tasks := shard.pop("task"))
            for name, values in shard.items():
                if _statistic(name) in MEASURED:
                    if name not in file:
                        create(name, shape=(len(rows), *values.shape[1:]), dtype=float)
                    file[name][tasks[order]] = values[order]
                elif name not in file:
                    create(name, data=values[0])


def _statistic(name: str) -> str:
    return basename(name).partition("_")[0]


def _units(name: str, unit: str) -> str:
    if _statistic(name) not in MEASURED:
        return "1/Mpc" if basename(name) in WAVENUMBERS else "1"
    powers = zip(
        (unit if unit.isalnum() else f"({unit})", "Mpc"), MEASURED[_statistic(name)], strict=True
    )
    return " ".join(f"{base}^{power}" for base, power in powers if power and base != "1") or "1"


def stored_inputs(path: Path) -> str | None:
    """What an earlier result at `path` was made from. Other data there is never replaced."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return None
    try:
        with h5py.File(path) as file:
            check_format(path, file.attrs, *FORMAT)
            return file.attrs["inputs"]
    except (OSError, InputError):
        raise InputError(
            f"--out {path} exists, and is not a result that this `eorhpc stats` can replace. "
            "Delete it, or give another name."
        ) from None


def read_statistics(path: Path) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """Every dataset, and the units of each."""
    with h5py.File(path) as file:
        check_format(path, file.attrs, *FORMAT)
        datasets = hdf5_datasets(file)
        arrays = {name: dataset[()] for name, dataset in datasets.items()}
        arrays["files"] = file["files"].asstr()[()]
        return arrays, {name: dataset.attrs["units"] for name, dataset in datasets.items()}
