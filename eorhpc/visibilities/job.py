"""How the injections and simulations of one analysis are run."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote_plus

import numpy as np

from eorhpc.parallel.shards import Record, Shards
from eorhpc.parallel.tasks import map_tasks, run_tasks
from eorhpc.parallel.world import World
from eorhpc.visibilities.fringe import DriftingSky

#: Draws one group's injected visibilities, [time, channel]. Only their shape in k matters.
Signal = Callable[[DriftingSky, np.random.Generator], np.ndarray]


@dataclass(frozen=True)
class Job:
    """Where the work runs and, with a `folder`, where finished tasks are kept for a restart."""

    world: World
    folder: Path | None = None
    signal: Signal = DriftingSky.draw

    def run(self, work: Callable[[int], Record], count: int, label: str) -> dict[str, np.ndarray]:
        """Each name in the tasks' records, with the tasks along its first axis."""
        if self.folder is None:
            records = map_tasks(self.world, work, count)
            return {name: np.stack([record[name] for record in records]) for name in records[0]}
        shards = Shards(self.folder / quote_plus(label))
        run_tasks(self.world, work, count, shards, label)
        return self.world.on_root(shards.load)
