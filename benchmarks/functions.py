"""Every public function on a small and a large input: python -m benchmarks.functions [NAME...]

Each runs in a new process, on one core. The rows go into docs/benchmarks.md.
"""

import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import eorhpc
from benchmarks.speed.page import PAGE, seconds_text, update_page

HEADER = "| Function | Small input | First call | Later | Large input | Time |"
RANDOM, SIDE = np.random.default_rng(0), 300.0
CUBES = {40: "40³", 300: "300³"}
CONES = {24: "3 cubes of 24³", 120: "3 of 120³"}


def call(name, *arguments, **options):
    """The name is looked up in the call, so that a first one pays for its imports."""
    return lambda: getattr(eorhpc, name)(*arguments, **options)


def cube(size):
    return RANDOM.standard_exponential((size,) * 3, np.float32)


def of_a_cube(name, **options):
    return CUBES, lambda size: call(name, cube(size), SIDE, **options)


def cone(size):
    from eorhpc.cosmology import Cosmology

    cubes = [(cube(size), cube(size) - 1) for _ in range(3)]
    return call("build_lightcone", [7, 8, 9], cubes, SIDE, Cosmology())


def stored_cone(size):
    eorhpc.write_lightcone("cone.h5", cone(size)())
    return call("read_lightcone", "cone.h5")


def table(models):
    parameters = RANDOM.random((models, 4))
    return call("train_emulator", parameters, np.sin(parameters @ RANDOM.random((4, models // 8))))


def depths(walkers):
    from eorhpc.cosmology import Cosmology

    return call(
        "optical_depth", np.arange(5, 13), np.sort(RANDOM.random((walkers, 8))), Cosmology()
    )


def waterfall(size):
    return RANDOM.normal(size=(4 * size, size, 2)) @ [1, 1j]


def own_pipeline(data):
    return eorhpc.delay_spectrum(data, data).power


def limits(baselines):
    from eorhpc.visibilities.simulated import SimulatedPaper

    data = SimulatedPaper(baselines=baselines, times=40 * baselines, channels=3 * baselines)
    return call("upper_limits", data.observe(), weighting="trace:0.09", fringe_filter="beam")


def weights(size):
    from eorhpc.campaign.config_file import load_config
    from eorhpc.campaign.folder import CampaignFolder

    CampaignFolder(Path()).adopt(load_config("laptop"))
    k = RANDOM.random((2, size, size, size // 2))
    return lambda: eorhpc.observation_weights(".", "ska")(*k)


WATERFALLS = {16: "64 × 16", 200: "800 × 200"}
#: Each function's sizes with their labels, and what makes its call for a size.
CASES = {
    "power_spectrum": of_a_cube("power_spectrum"),
    "cylindrical_power": of_a_cube("cylindrical_power"),
    "multipoles": of_a_cube("multipoles"),
    "bispectrum": of_a_cube("bispectrum"),
    "shell_bispectrum": (
        {40: "40³", 140: "140³"},
        lambda size: call("shell_bispectrum", cube(size), SIDE),
    ),
    "subvolume_error": (
        CUBES,
        lambda size: call("subvolume_error", eorhpc.power_spectrum, cube(size), SIDE),
    ),
    "find_halos": (
        {10**4: "1e4 particles", 10**7: "1e7"},
        lambda count: call("find_halos", RANDOM.normal(0, SIDE / 9, (count, 3)), SIDE),
    ),
    "ionize": (CUBES, lambda size: call("ionize", cube(size), cube(size) ** 5, SIDE, 0.003, 30)),
    "build_lightcone": (CONES, cone),
    "band_statistics": (CONES, lambda size: call("band_statistics", cone(size)())),
    "write_lightcone": (CONES, lambda size: call("write_lightcone", "cone.h5", cone(size)())),
    "read_lightcone": (CONES, stored_cone),
    "train_emulator": ({40: "40 models", 2000: "2000, of 250 outputs"}, table),
    "load_emulator": (
        {"paper": "`paper`", "paper/delta3": "`paper/delta3`"},
        partial(call, "load_emulator"),
    ),
    "observation_weights": (CUBES, weights),
    "optical_depth": ({1: "1 history", 10**5: "1e5"}, depths),
    "read_limits": ({"hera-idr3": "`hera-idr3`"}, lambda name: call("read_limits", name, 0.67)),
    "delay_spectrum": (
        WATERFALLS,
        lambda size: call("delay_spectrum", *[waterfall(size)] * 2, "cross-validated"),
    ),
    "audit_pipeline": (
        WATERFALLS,
        lambda size: call("audit_pipeline", own_pipeline, waterfall(size)),
    ),
    "upper_limits": ({4: "4 × 160 × 12", 20: "20 × 800 × 60"}, limits),
}


def cpu_seconds(work):
    started = time.process_time()
    work()
    return seconds_text(time.process_time() - started)


def row_of(name):
    (sizes, prepare), cells = CASES[name], [f"`{name}`"]
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for repeats, (size, label) in zip((2, 1), sizes.items(), strict=False):
            work = prepare(size)
            cells += [label, *(cpu_seconds(work) for _ in range(repeats))]
    return "| " + " | ".join([*cells, "", ""][:6]) + " |"


if __name__ == "__main__":
    assert set(eorhpc.__all__) - CASES.keys() == {"InputError", "Weighting"}
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for row in pool.map(row_of, sys.argv[1:] or CASES):
            print(row, flush=True)
            update_page(PAGE, "functions", HEADER, row)
