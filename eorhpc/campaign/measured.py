"""A user's measured statistics, from an HDF5 file whose bins must be the campaign's."""

from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from eorhpc import checks
from eorhpc.campaign.config import IDEAL, Config
from eorhpc.campaign.observer import Bands
from eorhpc.errors import InputError
from eorhpc.files import UNREADABLE
from eorhpc.inference.limit_files import NAMED_LIMITS
from eorhpc.inference.model import Data
from eorhpc.simulation.lightcone_file import FORMAT as LIGHTCONE_FORMAT
from eorhpc.visibilities.formats import RESULTS_FORMAT

UNITS = {"delta2": "mK^2", "delta3": "mK^3", "k_edges": "1/Mpc", "k1_edges": "1/Mpc"}
DATASETS = (*UNITS, "n_edges", "cos_edges", "covariance", "redshifts")
#: A redshift counts as the campaign's if it is this near.
SAME_REDSHIFT = 0.05


@dataclass(frozen=True)
class Measured:
    path: Path
    arrays: dict[str, np.ndarray]
    observation: str  # whose mode weights the statistics were taken with
    volume: float | None  # Mpc³
    cell_size: float | None  # Mpc
    bands: list[int]  # which of the campaign's redshifts each row is at

    @classmethod
    def read(cls, path: Path, config: Config) -> "Measured":
        try:
            with h5py.File(path) as file:
                present = [name for name in DATASETS if isinstance(file.get(name), h5py.Dataset)]
                arrays = {
                    name: checks.real_array(f"{path}: {name}", file[name]) for name in present
                }
                units = {name: file[name].attrs.get("units") for name in UNITS if name in present}
                attributes = dict(file.attrs)
        except OSError as error:
            raise InputError(f"Cannot read {path} as HDF5: {error}") from None
        if _text(attributes.get("format")) == LIGHTCONE_FORMAT[0]:
            raise InputError(
                f"{path} is a lightcone. Observe it with `eorhpc pspec --simulate --sky`."
            )
        for name, unit in units.items():
            if unit is not None and _text(unit) != UNITS[name]:
                raise InputError(
                    f"{path}: {name} is in {_text(unit)}. Convert it to {UNITS[name]}."
                )
        observation = _text(attributes.get("observation", IDEAL))
        if observation not in (names := [IDEAL, *config.observations]):
            raise InputError(
                f"{path} is from the observation {observation!r}, but the campaign has only "
                f"{', '.join(names)}."
            )
        sides = checks.box_sides(attributes["box_size"]) if "box_size" in attributes else None
        volume = None if sides is None else float(np.prod(sides))
        redshifts = arrays.get("redshifts", attributes.get("redshift", config.redshifts))
        cell_size = None
        if volume and "cells" in attributes:
            cells = checks.real_array(f"{path}: cells", attributes["cells"])
            cell_size = float(np.cbrt(volume) / np.exp(np.log(cells).mean()))
        return cls(path, arrays, observation, volume, cell_size, _bands_at(path, redshifts, config))

    def as_data(self, bands: Bands) -> Data:
        """A statistic that the file lacks is NaN, as is any bin that it leaves out."""
        observer = bands[0]
        edges = {
            "delta2": {"k_edges": observer.power.k_edges},
            "delta3": dict(zip(("k1_edges", "n_edges", "cos_edges"), observer.edges, strict=True)),
        }
        parts: list[np.ndarray] = []
        given = []
        for name, ours in edges.items():
            shape = tuple(len(values) - 1 for values in ours.values())
            values, rows = np.full((len(bands), *shape), np.nan), np.empty(0, int)
            if name in self.arrays:
                own = self._checked_shape(name, ours)
                values[self.bands, : own[0]] = self.arrays[name].reshape(-1, *own)
                rows = np.arange(values.size).reshape(values.shape)[self.bands, : own[0]].ravel()
            given.append(rows + sum(part.size for part in parts))
            parts.append(values.ravel())
        vector = np.concatenate(parts)
        if np.isinf(vector).any() or not np.isfinite(vector[bands.counts > 0]).any():
            raise InputError(f"{self.path} needs finite values in a dataset delta2 or delta3.")
        covariance = _covariance(
            self.path, self.arrays.get("covariance"), vector, np.concatenate(given)
        )
        if covariance is None and self.volume is None and observer.name == IDEAL:
            raise InputError(
                f"{self.path} has no covariance, so its errors depend on its volume. "
                "Give it an attribute box_size, in Mpc."
            )
        volume = self.volume / observer.grid.volume if self.volume else bands.volumes
        return Data(vector, volume, covariance, cell_size=self.cell_size)

    def _checked_shape(self, name: str, ours: dict[str, np.ndarray]) -> tuple[int, ...]:
        """Of a statistic's bins, which may stop at a lower wavenumber than the campaign's."""
        for key, wanted in ours.items():
            found = self.arrays.get(key)
            may_stop = found is not None and key.startswith("k")
            first = wanted[: max(self.arrays[key].size, 2)] if may_stop else wanted
            if found is None or found.shape != first.shape or not np.allclose(found, first, 1e-4):
                has = f"no {key}" if found is None else f"{key} {np.round(found, 6).tolist()}"
                raise InputError(
                    f"{self.path} has {has}, but the campaign has {np.round(wanted, 6).tolist()}. "
                    "Measure in the same bins; wavenumbers are in 1/Mpc, with no factor of h."
                )
        found, shape = self.arrays[name], tuple(len(self.arrays[key]) - 1 for key in ours)
        if found.shape[-len(shape) :] != shape or found.size != len(self.bands) * np.prod(shape):
            raise InputError(
                f"{self.path}: {name} has shape {found.shape}, but its bins {shape}, at "
                f"{len(self.bands)} redshift(s)."
            )
        return shape


def _bands_at(path: Path, redshifts: object, config: Config) -> list[int]:
    values = checks.real_array(f"{path}: redshift", redshifts).ravel()
    gaps = np.abs(values[:, None] - config.redshifts)
    if not np.all(gaps.min(axis=1) <= SAME_REDSHIFT) or len(set(gaps.argmin(axis=1))) < len(values):
        theirs, ours = (", ".join(f"{z:g}" for z in each) for each in (values, config.redshifts))
        raise InputError(f"{path} is at z = {theirs}, and the models at {ours}.")
    return gaps.argmin(axis=1).tolist()


def _covariance(
    path: Path, own: np.ndarray | None, vector: np.ndarray, given: np.ndarray
) -> np.ndarray | None:
    """`own`, whose rows are the bins `given`, over the whole data vector."""
    if own is None:
        return None
    if own.shape != (len(given),) * 2:
        raise InputError(
            f"{path}: covariance has shape {own.shape}, but needs a row and a column for "
            f"each of the {len(given)} values: delta2 before delta3, or summaries by name."
        )
    full, used = np.zeros((len(vector),) * 2), np.isfinite(vector)
    full[np.ix_(given, given)] = own
    block = full[np.ix_(used, used)]
    with np.errstate(all="ignore"):
        block = block / np.sqrt(np.outer(np.diag(block), np.diag(block)))
    valid = np.all(np.diag(block) > 0) and np.allclose(block, block.T, atol=1e-5)
    if not valid or np.linalg.eigvalsh(block)[0] < 1e-9:
        raise InputError(
            f"{path}: covariance must be symmetric and positive definite over the bins "
            "that are not NaN. One from fewer samples than bins is singular."
        )
    return full


def holds_limits(source: str) -> bool:
    """Whether `source` is upper limits, and not a file of measured statistics."""
    if Path(source).suffix.lower() in (".npy", ".fits"):
        raise InputError(f"{source} is a cube. Measure it first, with `eorhpc stats --like`.")
    if source in NAMED_LIMITS or not h5py.is_hdf5(source):
        return Path(source).suffix.lower() not in (".h5", ".hdf5")
    try:
        with h5py.File(source) as file:
            return _text(file.attrs.get("format")) == RESULTS_FORMAT[0]
    except OSError:
        return False


def read_summaries(path: Path, names: np.ndarray, noise: np.ndarray) -> Data:
    """From HDF5 or npz. `names` and `noise` are each bin's summary and default σ."""
    known = np.unique(names).tolist()
    wanted = [*known, *(f"{name}_error" for name in known), "covariance"]
    try:
        with h5py.File(path) if h5py.is_hdf5(path) else path.open("rb") as opened:
            file = opened if isinstance(opened, h5py.File) else np.lib.npyio.NpzFile(opened)
            arrays = {n: checks.real_array(f"{path}: {n}", file[n]) for n in wanted if n in file}
    except UNREADABLE as error:
        raise InputError(f"Cannot read {path} as HDF5 or npz: {error}") from None
    values, sigma = np.full(len(names), np.nan), noise.copy()
    for name in known:
        for key, vector in ((name, values), (f"{name}_error", sigma)):
            size = np.sum(names == name)
            if key in arrays and arrays[key].size != size and (key == name or arrays[key].size > 1):
                raise InputError(f"{path}: {key} has {arrays[key].size} values, not {size}.")
            vector[names == name] = np.ravel(arrays.get(key, vector[names == name]))
    is_used = np.isfinite(values)
    if np.isinf(values).any() or not is_used.any():
        raise InputError(f"{path} needs finite values in a dataset {' or '.join(known)}.")
    if not np.all(np.isfinite(sigma[is_used]) & (sigma[is_used] >= 0)):
        raise InputError(f"{path}: errors must be finite standard deviations, none negative.")
    given = np.flatnonzero(np.isin(names, list(arrays)))
    covariance = _covariance(path, arrays.get("covariance"), values, given)
    return Data(values, 1, np.diag(sigma**2) if covariance is None else covariance)


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
