"""The second stage: an emulator for each statistic, spread over ranks."""

from dataclasses import replace
from itertools import pairwise, product
from typing import Any

import numpy as np

from eorhpc.campaign.config import IDEAL, TRAINED, Config, dataset_name
from eorhpc.campaign.folder import CampaignFolder
from eorhpc.campaign.misses import accuracy, quote_accuracy
from eorhpc.campaign.store import read_campaign, settings_of, stored_names
from eorhpc.campaign.user_function import FRACTIONS, SUMMARIES
from eorhpc.emulation.emulator import Emulator, load_emulator
from eorhpc.emulation.hyperparameters import Hyperparameters
from eorhpc.emulation.search import candidates, validation_loss
from eorhpc.emulation.spin import Spin
from eorhpc.emulation.training import train_emulator
from eorhpc.errors import InputError
from eorhpc.parallel.shards import Shards
from eorhpc.parallel.tasks import map_tasks, run_tasks
from eorhpc.parallel.world import World
from eorhpc.tables import aligned

FEWEST_TRAINING_MODELS = 20
FEWEST_TEST_MODELS = 3
BRIGHTNESS_POWERS = {"delta2": 2, "delta3": 3}
AXES = {"delta2": ("k",), "delta3": ("k1", "n", "cos")}

Campaign = dict[str, np.ndarray]


def check_trainable(models: int, tests: int) -> None:
    if models - tests < FEWEST_TRAINING_MODELS or tests < FEWEST_TEST_MODELS:
        raise InputError(
            f"There are {models - tests} training and {tests} test models, but "
            f"an emulator needs {FEWEST_TRAINING_MODELS} and {FEWEST_TEST_MODELS}. "
            "Raise design.models or design.test_fraction, or --retry any that failed."
        )


def emulated_datasets(folder: CampaignFolder, config: Config) -> list[str]:
    """What gets an emulator, slowest to train first."""
    seen = [dataset_name(n, s) for s in ("delta3", "delta2") for n in (*config.observations, IDEAL)]
    fractions, stored = FRACTIONS[: 1 + config.needs_volume_fraction], stored_names(folder)
    return [name for name in (*seen, SUMMARIES, *fractions) if name in stored]


def train(world: World, config: Config, folder: CampaignFolder) -> None:
    campaign = world.on_root(lambda: read_campaign(folder, config))
    check_trainable(len(campaign["is_test"]), campaign["is_test"].sum())
    every, trials = emulated_datasets(folder, config), Shards(folder.training.path / "search")

    def unfinished() -> list[str]:
        old = [*map(folder.emulator, [*every, *FRACTIONS]), *trials.paths()]
        folder.training.begin(settings_of(folder, config, TRAINED), old)
        return [name for name in every if not folder.emulator(name).exists()]

    if names := world.on_root(unfinished):
        options = candidates(max(config.emulator.search, 1), config.emulator.seed)
        losses = np.zeros((len(every), 1))

        def trial(task: int) -> dict[str, float]:
            name, option = every[task // len(options)], options[task % len(options)]
            table = _training_table(campaign, name, config)
            return {"loss": validation_loss(**table, hyperparameters=option)}

        def fit(task: int) -> None:
            best = options[losses[every.index(name := names[task])].argmin()]
            _fit(campaign, name, config, best).save(folder.emulator(name))

        if len(options) > 1:
            run_tasks(world, trial, len(every) * len(options), trials, "Hyperparameter trials")
            losses = world.on_root(lambda: trials.load()["loss"].reshape(-1, len(options)))
        map_tasks(world, fit, len(names), "Emulators")
    errors = world.on_root(lambda: accuracy(campaign, load_emulators(folder, config)))
    world.say("Emulator error on the test models, median (95th percentile):")
    world.say(aligned([(f"  {name}", phrase) for name, phrase in quote_accuracy(errors).items()]))


def _spin(campaign: Campaign, name: str) -> Spin:
    redshifts = campaign["redshifts"].repeat(campaign[name][0, 0].size)
    return Spin(redshifts, BRIGHTNESS_POWERS.get(name.rpartition("/")[2], 0))


def _training_table(campaign: Campaign, name: str, config: Config) -> dict[str, Any]:
    """Of hot gas, if the spin temperature varies."""
    test, parameters, design = campaign["is_test"], campaign["parameters"], config.design_prior
    targets, errors = campaign[name].reshape(len(test), -1), campaign.get(f"{name}_error")
    if config.varies_spin:
        factors = _spin(campaign, name).factors(parameters)
        targets, parameters, design = targets / factors, parameters[:, :-1], config.hot_prior
        if errors is not None:  # a telescope's noise does not scale so, but sample variance does
            errors = campaign[f"{name.rpartition('/')[2]}_error"].reshape(len(test), -1)
            errors = errors / np.abs(factors)
    return {
        "parameters": parameters[~test],
        "targets": targets[~test],
        "seed": config.emulator.seed,
        "names": design.names,
        "domain": design.limits,
        "errors": None if errors is None else errors.reshape(len(test), -1)[~test],
        "held_out": (parameters[test], targets[test]),
    }


def _fit(campaign: Campaign, name: str, config: Config, settings: Hyperparameters) -> Emulator:
    emulator = train_emulator(**_training_table(campaign, name, config), hyperparameters=settings)
    if config.varies_spin:
        limits = config.design_prior.limits[-1]
        emulator = emulator.with_spin(_spin(campaign, name), "t_spin", limits)
    return replace(emulator, output_names=_output_names(campaign, name))


def _output_names(campaign: Campaign, name: str) -> tuple[str, ...]:
    """Each output's redshift and bin, such as `delta2 z=8 k=0.0836-0.141`."""
    if name == SUMMARIES:
        return tuple(campaign["summary_names"].tolist())
    statistic = name.rpartition("/")[2]
    spans = [
        [f"{axis}={low:.3g}-{high:.3g}" for low, high in pairwise(campaign[f"{axis}_edges"])]
        for axis in AXES.get(statistic, ())
    ]
    redshifts = [f"z={redshift:g}" for redshift in campaign["redshifts"]]
    return tuple(map(" ".join, product([statistic], redshifts, *spans)))


def is_trained(folder: CampaignFolder, config: Config) -> bool:
    products = list(map(folder.emulator, emulated_datasets(folder, config)))
    return folder.training.holds(settings_of(folder, config, TRAINED), products)


def load_emulators(folder: CampaignFolder, config: Config) -> dict[str, Emulator]:
    if not is_trained(folder, config):
        raise folder.training.missing("train")
    return {n: load_emulator(folder.emulator(n)) for n in emulated_datasets(folder, config)}
