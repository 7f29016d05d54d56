"""campaign.h5: every model's parameters and statistics."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from posixpath import basename
from typing import Any

import h5py
import numpy as np

from eorhpc.campaign.config import SIMULATED, Config, dataset_name
from eorhpc.campaign.design import Models
from eorhpc.campaign.folder import CampaignFolder
from eorhpc.campaign.observer import Bands
from eorhpc.campaign.own_parameters import UNITS as PARAMETER_UNITS
from eorhpc.campaign.record import estimate
from eorhpc.campaign.user_function import CUBE, SUMMARIES
from eorhpc.errors import InputError
from eorhpc.files import check_format, format_header, hdf5_datasets
from eorhpc.inputs import require_same_inputs
from eorhpc.kernels import instruction_set
from eorhpc.parallel.hdf5 import assemble
from eorhpc.parallel.shards import layout_of
from eorhpc.parallel.world import World
from eorhpc.statistics.modes import transform

FORMAT = ("eorhpc campaign", 1)
DONE = "done"
#: The datasets that have a row for each model and then an axis of redshifts.
UNITS = {
    "neutral_fraction": "1",
    "neutral_volume_fraction": "1",
    "delta2": "mK^2",
    "delta2_error": "mK^2",
    "cylindrical_power": "mK^2 Mpc^3",
    "delta3": "mK^3",
    "delta3_error": "mK^3",
    CUBE: "mK",
}


def _is_output(name: str) -> bool:
    return basename(name) in UNITS or name.startswith(f"{SUMMARIES}/")


def parameter_units(config: Config) -> dict[str, str]:
    """Of those parameters that are known to have any."""
    return {n: PARAMETER_UNITS[n] for n in config.parameters if config.box and n in PARAMETER_UNITS}


def write_campaign(
    world: World,
    folder: CampaignFolder,
    config: Config,
    models: Models,
    failures: Mapping[int, tuple[str, str]],
    telescopes: list[Bands],
) -> None:
    """`failures` has the status and the reason of each model that the shards lack."""

    def describe(file: h5py.File) -> None:
        file.attrs.update(format_header(*FORMAT))
        file.attrs["eorhpc_version"] = version("eorhpc")
        file.attrs["instructions"] = instruction_set()
        file.attrs["config"] = config.model_dump_json(indent=2)
        statuses, names = np.full(len(models.seeds), DONE, "S8"), config.design_prior.names
        statuses[list(failures)] = [status for status, _ in failures.values()]
        datasets = {
            "parameters": (models.parameters, [parameter_units(config).get(n, "1") for n in names]),
            "seed": (models.seeds, "1"),
            "is_test": (models.is_test, "1"),
            "status": (statuses, "1"),
            "redshifts": (config.redshifts, "1"),
        }
        if failures:
            reasons = [reason.encode(errors="replace") for _, reason in failures.values()]
            datasets["failure_reasons"] = (np.array(reasons), "1")
        if config.has_cubes:
            datasets |= _bins(config, telescopes)
        for name, (values, units) in datasets.items():
            file.create_dataset(name, data=values).attrs["units"] = units
        file["parameters"].attrs["names"] = names

    count = len(models.seeds)
    assemble(world, folder.campaign, folder.shards, count, UNITS, describe, gaps=bool(failures))


def _bins(config: Config, telescopes: list[Bands]) -> dict[str, tuple[Any, str]]:
    power, cylindrical, bispectrum = estimate(
        transform(np.zeros(config.grid.shape, "f4"), config.grid.box_size), config
    )
    datasets: dict[str, tuple[Any, str]] = {
        "k_edges": (power.k_edges, "1/Mpc"),
        "k": (power.k, "1/Mpc"),
        "n_modes": (power.n_modes, "1"),
        "k_perp_edges": (cylindrical.k_perp_edges, "1/Mpc"),
        "k_par_edges": (cylindrical.k_par_edges, "1/Mpc"),
        "cylindrical_n_modes": (cylindrical.n_modes, "1"),
        "k1_edges": (bispectrum.k1_edges, "1/Mpc"),
        "n_edges": (bispectrum.n_edges, "1"),
        "cos_edges": (bispectrum.cos_edges, "1"),
        "k1": (bispectrum.k1, "1/Mpc"),
        "n": (bispectrum.n, "1"),
        "n_triangles": (bispectrum.n_triangles, "1"),
    }
    for bands in telescopes:
        seen = {
            "k": ([observer.power.k for observer in bands], "1/Mpc"),
            "n_modes": ([observer.power.n_modes for observer in bands], "1"),
            "k1": ([observer.shapes.k1 for observer in bands], "1/Mpc"),
            "n": ([observer.shapes.n for observer in bands], "1"),
            "n_triangles": ([observer.shapes.n_triangles for observer in bands], "1"),
            "volume": (list(bands.volumes * config.grid.volume), "Mpc^3"),
        }
        for name, (each, units) in seen.items():
            datasets[dataset_name(bands.name, name)] = (each if len(each) > 1 else each[0], units)
    return datasets


@contextmanager
def _opened(folder: CampaignFolder) -> Iterator[dict[str, h5py.Dataset]]:
    path = folder.campaign
    try:
        file = h5py.File(path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}. Delete it to simulate again.") from None
    with file:
        check_format(path, file.attrs, *FORMAT)
        yield hdf5_datasets(file)


def stored_outcomes(folder: CampaignFolder) -> tuple[np.ndarray, dict[int, str]]:
    """Each stored model's status, and the reason of each that failed."""
    if not folder.campaign.exists():
        return np.empty(0, str), {}
    with _opened(folder) as datasets:
        statuses = datasets["status"][()].astype(str)
        reasons = (text.decode() for text in datasets.get("failure_reasons", ()))
        return statuses, dict(zip(np.flatnonzero(statuses != DONE).tolist(), reasons, strict=True))


def stored_names(folder: CampaignFolder) -> list[str]:
    """Of every dataset and group."""
    names: list[str] = []
    if folder.campaign.exists():
        with _opened(folder) as datasets:
            datasets["seed"].file.visit(names.append)
    return names


def stored_layout(folder: CampaignFolder) -> tuple:
    """The names and shapes of a stored model's outputs, if any model is stored."""
    if not folder.campaign.exists():
        return ()
    with _opened(folder) as datasets:
        return layout_of({name: rows[0] for name, rows in datasets.items() if _is_output(name)})


def unpack_campaign(folder: CampaignFolder) -> None:
    """Copy any stored models back into shards, so that new ones can be assembled with them."""
    if not folder.campaign.exists():
        return
    is_wanted = stored_outcomes(folder)[0] == DONE
    is_wanted &= ~np.isin(np.arange(len(is_wanted)), list(folder.shards.finished()))
    with _opened(folder) as datasets, folder.shards.writer(len(is_wanted)) as writer:
        columns = {name: dataset for name, dataset in datasets.items() if _is_output(name)}
        at_once = 1 if CUBE in columns else writer.capacity
        for start in range(0, len(is_wanted), at_once):
            block = {name: column[start : start + at_once] for name, column in columns.items()}
            for row in np.flatnonzero(is_wanted[start : start + at_once]).tolist():
                writer.add(start + row, {name: rows[row] for name, rows in block.items()})


def settings_of(folder: CampaignFolder, config: Config, tables: tuple[str, ...]) -> dict[str, Any]:
    """What a result that comes after simulating depends on."""
    failed = len(stored_outcomes(folder)[1]) or None
    return config.tables(tables) | {"added_models": len(folder.added_models()), "failed": failed}


def read_campaign(folder: CampaignFolder, config: Config) -> dict[str, np.ndarray]:
    """Every dataset but the cubes, without the models that failed.

    `number` is each model's row in the file. Summaries come side by side in `summaries`, with
    their `summary_names` for each column.
    """
    statuses = stored_outcomes(folder)[0]
    if len(statuses) < config.design.models + len(folder.added_models()):
        raise InputError(f"{folder.campaign} is not whole yet. Run `eorhpc simulate` to its end.")
    with _opened(folder) as datasets:
        stored = json.loads(datasets["seed"].file.attrs["config"])
        made_with = Config.from_table(stored, str(folder.campaign))
        require_same_inputs(folder.path, made_with.tables(SIMULATED), config.tables(SIMULATED))
        arrays = {name: dataset[()] for name, dataset in datasets.items() if name != CUBE}
    arrays["number"] = done = np.flatnonzero(statuses == DONE)
    for name in [*filter(_is_output, arrays), "parameters", "seed", "is_test"]:
        arrays[name] = arrays[name][done]
    if names := sorted(name for name in arrays if name.startswith(f"{SUMMARIES}/")):
        tables = [arrays.pop(name).reshape(len(done), -1) for name in names]
        arrays[SUMMARIES] = np.hstack(tables)
        arrays["summary_names"] = np.repeat(
            list(map(basename, names)), [t.shape[1] for t in tables]
        )
    return arrays


def neutral_fractions(campaign: Mapping[str, np.ndarray]) -> np.ndarray:
    """By model and redshift. NaN if the simulator gives none."""
    unknown = np.full((len(campaign["number"]), len(campaign["redshifts"])), np.nan)
    return campaign.get("neutral_fraction", unknown)


def at_band(campaign: Mapping[str, np.ndarray], band: int) -> dict[str, np.ndarray]:
    """What `read_campaign` gave, with the outputs of one redshift."""
    whole = {**campaign, "neutral_fraction": neutral_fractions(campaign)}
    return {name: array[:, band] if name in UNITS else array for name, array in whole.items()}
