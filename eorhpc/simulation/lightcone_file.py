"""A lightcone in HDF5."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import h5py

from eorhpc.cosmology import Cosmology
from eorhpc.errors import InputError, is_disk_full
from eorhpc.files import check_format, format_header, replacing
from eorhpc.simulation.lightcone import Lightcone
from eorhpc.simulation.lightcone_statistics import BandStatistics

FORMAT = ("eorhpc lightcone", 1)
UNITS = {"brightness": "mK", "mean": "mK", "redshifts": "", "distances": "Mpc", "frequencies": "Hz"}

POWER_UNITS = {
    "k_edges": "1/Mpc",
    "k": "1/Mpc",
    "n_modes": "1",
    "delta2": "mK^2",
    "delta2_error": "mK^2",
}
SHAPE_UNITS = {"k1_edges": "1/Mpc", "n_edges": "1", "cos_edges": "1", "n_triangles": "1"}
SHAPE_UNITS |= {"delta3": "mK^3", "delta3_error": "mK^3"}


def _band_datasets(bands: Sequence[BandStatistics]) -> dict[str, tuple[list, str]]:
    """Each has a row for each band."""
    parts: list[tuple[Sequence, dict[str, str]]] = [
        (bands, {"redshift": "1", "redshift_range": "1", "mean": "mK"}),
        ([band.power for band in bands], POWER_UNITS),
        ([band.bispectrum for band in bands if band.bispectrum], SHAPE_UNITS),
    ]
    return {
        name: ([getattr(row, name) for row in rows], unit)
        for rows, units in parts
        if rows
        for name, unit in units.items()
    }


def write_lightcone(
    path: Path | str, cone: Lightcone, bands: Sequence[BandStatistics] = ()
) -> None:
    """Any statistics of its `bands` go in a group of that name."""
    try:
        with replacing(Path(path)) as partial, h5py.File(partial, "w") as file:
            cosmology = cone.cosmology.model_dump_json()
            file.attrs.update(format_header(*FORMAT), cosmology=cosmology)
            file.create_dataset("box_size", data=cone.box_size).attrs["units"] = "Mpc"
            for name, units in UNITS.items():
                file.create_dataset(name, data=getattr(cone, name)).attrs["units"] = units
            for name, (values, units) in _band_datasets(bands).items():
                file.create_dataset(f"bands/{name}", data=values).attrs["units"] = units
    except OSError as error:
        if is_disk_full(error):
            raise
        raise InputError(f"Cannot write the lightcone {path}: {error}") from None


@contextmanager
def open_lightcone(path: Path | str) -> Iterator[Lightcone]:
    """Its brightness stays on disk: `part` reads only the slices that it keeps."""
    path = Path(path)
    if not (path.is_file() and h5py.is_hdf5(path)):
        raise InputError(f"There is no HDF5 file {path}. Give one that write_lightcone wrote.")
    try:
        file = h5py.File(path)
    except OSError as error:
        raise InputError(f"Cannot read the lightcone {path}: {error}") from None
    with file:
        check_format(path, file.attrs, *FORMAT)
        try:
            axes = {name: file[name][:] for name in ("mean", "redshifts", "distances")}
            cosmology = Cosmology.model_validate_json(file.attrs["cosmology"])
            side = float(file["box_size"][()])
            cone = Lightcone(file["brightness"], **axes, box_size=side, cosmology=cosmology)
        except (KeyError, ValueError) as error:
            raise InputError(f"{path} is not a whole lightcone. Write it again: {error}") from None
        yield cone


def read_lightcone(path: Path | str) -> Lightcone:
    with open_lightcone(path) as cone:
        return replace(cone, brightness=cone.brightness[...])
