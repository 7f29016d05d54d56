"""The commands on a small and a large input: python -m benchmarks.commands [small] [large]

Each runs alone and then on two ranks, from nothing. The rows go into docs/benchmarks.md.
"""

import shlex
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.speed.page import PAGE, seconds_text, update_page
from eorhpc.campaign.config_file import preset_text
from tests.conftest import PROGRAMS

HEADER = "| `eorhpc` | Alone | `mpirun -n 2` |"
#: In order: each may need those before it.
COMMANDS = {
    "small": [
        "init smoke",
        "plan smoke",
        "simulate smoke --out smoke",
        "status smoke",
        "train smoke",
        "infer smoke",
        "report smoke",
        "validate smoke --mocks 20 --realisations 10",
        "extend smoke --models 10",
        "slurm smoke --out jobs",
        "simulate two-redshifts.toml --out cone --models 1",
        "lightcone cone --out cone.h5",
        "stats 40.npy --box-size 300 --out 40.h5",
    ],
    "large": [
        "infer paper",
        "report results/paper",
        "status results/paper",
        "stats 300.npy --box-size 300 --out 300.h5",
        "pspec --simulate --fringe-filter beam --out limits",
    ],
}


def prepare(folder: Path) -> None:
    for size in (40, 300):
        cube = np.random.default_rng(0).standard_exponential((size,) * 3, np.float32)
        np.save(folder / f"{size}.npy", cube)
    text = preset_text("smoke").replace("redshift = 7.0", "redshifts = [7, 7.3]")
    (folder / "two-redshifts.toml").write_text(text)


def seconds(command: str, launcher: list, folder: str) -> str:
    words, started = [*launcher, PROGRAMS / "eorhpc", *shlex.split(command)], time.perf_counter()
    subprocess.run(words, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return seconds_text(time.perf_counter() - started)


if __name__ == "__main__":
    with TemporaryDirectory() as alone, TemporaryDirectory() as ranks:
        ways = (([], alone), ([PROGRAMS / "mpirun", "-n", "2"], ranks))
        for _, folder in ways:
            prepare(Path(folder))
        for size in sys.argv[1:] or COMMANDS:
            for command in COMMANDS[size]:
                times = " | ".join(seconds(command, *way) for way in ways)
                print(row := f"| `{command}` | {times} |", flush=True)
                update_page(PAGE, "commands", HEADER, row)
