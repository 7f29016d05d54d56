"""The files of a campaign folder, and which settings each was made with."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eorhpc.campaign.config import SIMULATED, Config
from eorhpc.campaign.design import Added, hypercubes
from eorhpc.errors import InputError
from eorhpc.files import read_arrays, write_arrays
from eorhpc.inputs import differences, read_inputs, require_same_inputs, write_inputs
from eorhpc.parallel.folder import claim_folder
from eorhpc.parallel.shards import Shards
from eorhpc.parallel.world import World

ADDED_FORMAT = ("eorhpc added models", 2)


@dataclass(frozen=True)
class Stage:
    """A subfolder of results that are made again whenever their settings change."""

    path: Path

    def _settings(self) -> dict[str, Any]:
        record = self.path / "inputs.json"
        return read_inputs(record) if record.exists() else {}

    def begin(self, settings: dict[str, Any], products: list[Path]) -> None:
        """Drop `products` if other settings made them."""
        if differences(self._settings(), settings):
            for product in products:
                product.unlink(missing_ok=True)
            self.path.mkdir(parents=True, exist_ok=True)
            write_inputs(self.path / "inputs.json", settings)

    def holds(self, settings: dict[str, Any], products: list[Path]) -> bool:
        stored = self._settings()
        same = not differences({name: stored.get(name) for name in settings}, settings)
        return same and all(map(Path.exists, products))

    def missing(self, command: str) -> InputError:
        return InputError(
            f"{self.path} is missing, unfinished or made with other settings. "
            f"Run `eorhpc {command} {self.path.parent}` first."
        )


class CampaignFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.settings = path / "config.json"
        self.added = path / "added_models.npz"
        self.realisation = path / "realisation.h5"
        self.tiles = path / "tiles"
        self.shards = Shards(path / "shards")
        self.failures = Shards(path / "failures")
        self.campaign = path / "campaign.h5"
        self.training = Stage(path / "emulators")
        self.ensemble = path / "ensemble"
        self.mock = path / "mock"
        self.inference = Stage(path / "chains")
        self.example = self.inference.path / "example.npz"
        self.shipped_examples = path / "examples"
        self.fitted = self.inference.path / "fitted.npz"
        self.summary = path / "summary.json"
        self.report = path / "report.html"
        self.validation = path / "validation"
        self.paper = path / "paper"
        self.jobs = path / "jobs"

    @property
    def is_as_shipped(self) -> bool:
        """Whether it came with eorhpc, and has no N-body run to make other models from."""
        return self.shipped_examples.exists() and not self.realisation.exists()

    def emulator(self, dataset: str) -> Path:
        return self.training.path / f"{dataset.removeprefix('observations/').replace('/', '.')}.npz"

    def added_models(self) -> Added:
        if not self.added.exists():
            return Added(np.empty(0), np.empty(0, bool), np.empty(0, bool))
        stored = read_arrays(self.added, *ADDED_FORMAT)
        neither = np.zeros(len(stored["parameters"]), bool)  # version 1 has no flags
        return Added(**{"is_test": neither, "is_designed": neither} | stored)

    def add_models(self, parameters: np.ndarray, is_test: np.ndarray | None = None) -> None:
        """With `is_test`, they count towards design.models."""
        old, count = self.added_models(), len(parameters)
        arrays = {
            "parameters": np.array([*old.parameters, *parameters]),
            "is_test": np.append(old.is_test, [False] * count if is_test is None else is_test),
            "is_designed": np.append(old.is_designed, [is_test is not None] * count),
        }
        write_arrays(self.added, arrays, *ADDED_FORMAT)

    def admit(self, config: Config) -> tuple[Config, int]:
        """Refuse a config that would orphan simulated work.

        Return it with the size of the folder's first design, and how many models it adds.
        """
        previous = self.config() if self.settings.exists() else None  # refuses a foreign file
        if not self.has_work():
            return config, 0
        if previous is None:
            raise InputError(
                f"{self.path} holds simulated work but no {self.settings.name} to say how it was "
                "made. Restore that file, or use another --out folder."
            )
        first, wanted = previous.design.models, config.design.models
        config = config.with_models(min(first, wanted))
        require_same_inputs(self.path, previous.tables(SIMULATED), config.tables(SIMULATED))
        return config, max(wanted - first - int(self.added_models().is_designed.sum()), 0)

    def adopt(self, config: Config) -> Config:
        """Make `config` this folder's, and return it as `admit` does."""
        kept, more = self.admit(config)
        if more:
            self.add_models(*hypercubes(kept, config.design.models - more, config.design.models))
        if self.settings.exists() and self.config().tables(SIMULATED) != kept.tables(SIMULATED):
            self.failures.remove()  # they were other models
            self.added.unlink(missing_ok=True)
        write_inputs(self.settings, kept.model_dump(mode="json"))
        return kept

    def has_work(self) -> bool:
        files = [self.campaign, self.tiles, *self.path.glob("realisation*.h5")]
        return any(map(Path.exists, files)) or bool(self.shards.paths())

    def config(self) -> Config:
        if not self.settings.exists():
            raise InputError(
                f"{self.path} holds no campaign. Start one with `eorhpc simulate CONFIG --out DIR`"
                ", or with `eorhpc infer paper`, whose folder is results/paper."
            )
        return Config.from_table(read_inputs(self.settings), str(self.settings))


def run_stage(
    world: World, stage: Callable[[World, Config, CampaignFolder], None], path: Path
) -> None:
    """Run a stage on an existing campaign, with the config that it was last given."""
    folder = CampaignFolder(path)
    config = world.on_root(folder.config)
    with claim_folder(world, path):
        stage(world, config, folder)
