"""Coverage over several training seeds.

    python -m benchmarks.forecast_coverage FOLDER [ERRORS [TRUTHS]]

Each campaign is the laptop preset in a box of half the side, at the same resolution, watched over
an eighth of the sky so that the survey still holds about three boxes. It resumes if run again.
"""

import json
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np

from eorhpc.campaign.config_file import preset_text
from eorhpc.inference.coverage import describe_coverage
from eorhpc.threads import available_cores

TRAINING_SEEDS = (11, 12, 13)
MOCKS_EACH = {"prior": 72, "paper": 54}
CHANGES = {
    "box_size = 215.04": "box_size = 107.52",
    "particles = 256": "particles = 128",
    "cells = 128": "cells = 64",
    "hours = 1000": "hours = 1000\nfield_of_view_deg2 = 1.1",
}


def eorhpc(*words: object) -> None:
    command = ["mpirun", "-n", available_cores(), "eorhpc", *words]
    subprocess.run(list(map(str, command)), check=True, stdin=subprocess.DEVNULL, stdout=sys.stderr)


def validated(folder: Path, seed: int, errors: str, truths: str) -> dict:
    text = preset_text("laptop").replace("seed = 1", f"seed = {seed}")
    for old, new in CHANGES.items():
        text = text.replace(old, new)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "run.toml").write_text(text)
    eorhpc("simulate", folder / "run.toml", "--out", folder)
    eorhpc("train", folder)
    options = ["--mocks", MOCKS_EACH[truths], "--errors", errors, "--truths", truths]
    eorhpc("validate", folder, "--realisations", 54, *options)
    return json.loads((folder / f"validation/{truths}-{errors}.json").read_text())


def main(folder: str, errors: str = "ensemble", truths: str = "prior") -> None:
    results = [validated(Path(folder, str(seed)), seed, errors, truths) for seed in TRAINING_SEEDS]
    groups = list(results[0]["coverage"])  # the mocks take these in turn
    for (turn, group), analysis in product(enumerate(groups), results[0]["ranks"]):
        ranks = np.concatenate(
            [result["ranks"][analysis][turn :: len(groups)] for result in results]
        )
        for scale, found in describe_coverage(ranks, results[0]["parameters"]).items():
            shares = [np.round(list(found[k].values()), 2) for k in ("covered_68", "covered_95")]
            print(errors, group, analysis, len(ranks), scale, *shares, "passes" * found["passes"])


main(*sys.argv[1:])
