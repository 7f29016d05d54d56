"""From visibility files to an Observation: selection, LST alignment and redundancy."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eorhpc.errors import InputError
from eorhpc.visibilities import selection
from eorhpc.visibilities.arrays import divide
from eorhpc.visibilities.fringe import SECONDS_PER_LST_HOUR, zenith_rate
from eorhpc.visibilities.observation import Group, Observation, redundant_groups
from eorhpc.visibilities.settings import PspecSettings
from eorhpc.visibilities.sources import Source

Pair = tuple[int, int]

#: pQ, pU and pV. Their autocorrelations are differences, which say nothing of the noise.
POLARISED = {2, 3, 4}


@dataclass(frozen=True)
class _Grid:
    """Where each sample goes. Baselines have the lower antenna first; autos are among them."""

    lst: np.ndarray
    tolerance: float  # hours
    frequencies: np.ndarray
    vectors: dict[Pair, np.ndarray]
    latitude: float
    fringe_sign: int

    def read(self, sources: list[Source], codes: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Data and exposure of one dataset, each [polarisation, baseline, time, channel]."""
        shape = (len(codes), len(self.vectors), self.lst.size, self.frequencies.size)
        data, exposure = np.zeros(shape, complex), np.zeros(shape, np.float32)
        numbers = {pair: index for index, pair in enumerate(self.vectors)}
        rates = self.fringe_sign * np.array(
            [zenith_rate(v, self.latitude, self.frequencies) for v in self.vectors.values()]
        )
        for source in sources:
            pairs, kind = np.unique(source.antenna_pairs, axis=0, return_inverse=True)
            baseline = np.array([numbers.get(tuple(pair), -1) for pair in pairs.tolist()])[kind]
            time, late = selection.nearest_lst(self.lst, source.lst)
            rows = np.flatnonzero((baseline >= 0) & (np.abs(late) < self.tolerance))
            hertz = np.rint(source.header.freq_array)
            channels = np.flatnonzero(np.isin(hertz, self.frequencies))
            held = [int(code) for code in source.header.polarization_array if code in codes]
            if not (rows.size and channels.size and held):
                continue
            baseline, time, late = baseline[rows], time[rows], late[rows]
            if np.unique(baseline * self.lst.size + time).size < rows.size:
                raise InputError(
                    f"{source.name} holds a baseline more than once at one LST, as several nights "
                    "would. Bin the nights in LST first, or split them into even and odd files."
                )
            loaded = source.load(rows, channels, held)
            channel = np.searchsorted(self.frequencies, np.rint(loaded.freq_array))
            backwards = loaded.ant_1_array > loaded.ant_2_array
            where = baseline[:, None], time[:, None], channel
            for index, code in enumerate(loaded.polarization_array):
                values, counts = loaded.data_array[..., index], loaded.nsample_array[..., index]
                good = ~loaded.flag_array[..., index] & np.isfinite(values) & (counts > 0)
                values = np.where(good, values, 0j)
                values[backwards] = values[backwards].conj()
                if np.abs(late).max() > 1e-4 * self.tolerance:
                    turns = rates[baseline][:, channel] * late[:, None] * SECONDS_PER_LST_HOUR
                    values = values * np.exp(-2j * np.pi * turns)
                data[codes.index(code)][where] = values
                seconds = counts * loaded.integration_time[:, None]
                exposure[codes.index(code)][where] = np.where(good, seconds, 0)
        return data, exposure


def _sources(visibilities: Any) -> list[Source]:
    items = visibilities if isinstance(visibilities, list | tuple) else [visibilities]
    origins = [Path(item) if isinstance(item, str | os.PathLike) else item for item in items]
    if not origins or not all(isinstance(o, Path) or hasattr(o, "lst_array") for o in origins):
        raise InputError("Give visibilities as one or more file names or UVData objects.")
    if len({o.resolve() if isinstance(o, Path) else id(o) for o in origins}) < len(origins):
        raise InputError("The same visibilities are given twice. Give each file once.")
    sources = [Source(origin) for origin in origins]
    first = sources[0].header
    for source in sources:
        header = source.header
        if header.vis_units not in ("Jy", "K str"):
            raise InputError(
                f"{source.name} is uncalibrated (its vis_units is {header.vis_units!r}), so its "
                "power has no scale in mK². Calibrate it to Jy first. If it is in Jy already, "
                "set vis_units with pyuvdata."
            )
        if (header.vis_units, header.telescope.name) != (first.vis_units, first.telescope.name):
            raise InputError(
                f"{source.name} is {header.telescope.name} data in {header.vis_units}, but "
                f"{sources[0].name} is {first.telescope.name} data in {first.vis_units}. "
                "Analyse them apart."
            )
    return sources


def _auto_levels(data: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """|autocorrelation| as [..., time, channel], with flagged values replaced by the mean."""
    level, good = np.abs(data), exposure > 0
    mean = divide(level.sum(axis=(-2, -1), keepdims=True), good.sum((-2, -1), keepdims=True))
    return np.where(good, level, mean)


def _build_groups(
    grid: _Grid,
    arrays: Sequence[np.ndarray],
    factors: dict[int, float],
    channel_width: float,
    tolerance: float,
) -> list[Group]:
    """From data and exposure as [dataset, polarisation, baseline, time, channel]."""
    data, exposure = arrays
    mixture = np.array(list(factors.values()))
    pairs = list(grid.vectors)
    crosses = np.array([i for i, (first, second) in enumerate(pairs) if first != second])
    autos = {
        first: _auto_levels(data[:, :, i], exposure[:, :, i])
        for i, (first, second) in enumerate(pairs)
        if first == second and not factors.keys() & POLARISED
    }
    vectors = np.array(list(grid.vectors.values()))
    shares = (mixture**2)[:, None, None, None]
    groups = []
    for members, backwards in redundant_groups(vectors[crosses], tolerance):
        rows = crosses[members]
        antennas = [
            pairs[row][::-1] if flip else pairs[row]
            for row, flip in zip(rows, backwards, strict=True)
        ]
        good = (exposure[:, :, rows] > 0).all(axis=1)
        values = np.tensordot(mixture, data[:, :, rows], (0, 1)) * good
        values[:, backwards] = values[:, backwards].conj()
        variances = shares * divide(1.0, exposure[:, :, rows])
        noise = None
        if all(antenna in autos for pair in antennas for antenna in pair):
            products = np.stack([autos[first] * autos[second] for first, second in antennas], 2)
            noise = ((products * variances).sum(axis=1) * good / channel_width).astype(np.float32)
            noise = noise if (noise[good] > 0).all() else None
        seconds = divide(good * mixture.sum() ** 2, variances.sum(axis=1)).astype(np.float32)
        vector = np.mean(vectors[rows] * np.where(backwards, -1, 1)[:, None], axis=0)
        groups.append(Group(antennas, vector, values, seconds, noise))
    return groups


def read_observation(visibilities: Any, settings: PspecSettings) -> Observation:
    """Read what `settings` select from paths or UVData objects.

    Files that cover the same baselines, channels and LSTs are an even and an odd dataset.
    """
    sources = _sources(visibilities)
    observation = _read(sources, settings, -1 if settings.fringe_sign == "opposite" else 1)
    if settings.fringe_sign == "auto" and observation.fringes_backwards():
        return _read(sources, settings, -1)
    return observation


def _read(sources: list[Source], settings: PspecSettings, fringe_sign: int) -> Observation:
    header = sources[0].header
    tolerance = selection.half_cadence(sources)
    datasets = selection.split_datasets(sources, tolerance)
    polarisation, mixture = selection.polarisation(datasets, settings.pol)
    lst = selection.lst_grid(datasets, settings.lst, tolerance)
    grid = _Grid(
        lst,
        tolerance,
        selection.frequencies(datasets, settings.band),
        selection.baseline_vectors(sources, settings),
        float(header.telescope.location.lat.rad),
        fringe_sign,
    )
    by_dataset = [grid.read(dataset, list(mixture)) for dataset in datasets]
    arrays = [np.stack(parts) for parts in zip(*by_dataset, strict=True)]
    del by_dataset
    if len(datasets) == 2 and arrays[0].any() and np.array_equal(*arrays[0]):
        raise InputError(
            f"{datasets[0][0].name} and {datasets[1][0].name} hold identical data, so their noise "
            "is not independent. Give one of them."
        )
    width = float(np.median(np.abs(header.channel_width)))
    diameters = header.telescope.antenna_diameters
    notes = []
    if len(datasets) == 2:
        even, odd = (selection.lst_grid([d], settings.lst, tolerance).size for d in datasets)
        if lst.size < max(even, odd):
            notes.append(
                f"The two datasets have {even} and {odd} times. "
                f"Only the {lst.size} LSTs that they share are used."
            )
    return Observation(
        telescope=str(header.telescope.name),
        latitude=grid.latitude,
        polarisation=polarisation,
        units=header.vis_units,
        frequencies=grid.frequencies,
        channel_width=width,
        lst=lst,
        integration_time=float(np.median(header.integration_time)),
        groups=_build_groups(grid, arrays, mixture, width, settings.redundancy_tolerance),
        dish_diameter=None if diameters is None else float(np.max(diameters)),
        fringe_sign=fringe_sign,
        notes=tuple(notes),
    )
