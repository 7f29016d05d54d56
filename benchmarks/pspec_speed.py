"""The estimator beside hera_pspec's, and the paper's 1000 injections, on one thread.

    python -m benchmarks.pspec_speed

hera_pspec must be importable for the comparison, and is tried with each of its speed settings.
"""

import itertools
import time
import warnings
from importlib.util import find_spec

import numpy as np
from threadpoolctl import threadpool_limits

from eorhpc import Weighting, delay_spectrum
from eorhpc.parallel.world import World
from eorhpc.visibilities.analysis import prepare_bands
from eorhpc.visibilities.arrays import complex_noise
from eorhpc.visibilities.estimator import Estimator
from eorhpc.visibilities.job import Job
from eorhpc.visibilities.limits import measure
from eorhpc.visibilities.products import Streams
from eorhpc.visibilities.settings import PspecSettings
from eorhpc.visibilities.simulated import SimulatedPaper
from eorhpc.visibilities.sources import offline

TIMES = 200
# hera_pspec gains from more pairs, but takes minutes over them at 100 channels.
BASELINES = {20: 10, 100: 5}


def seconds(work, repeats):
    best = np.inf
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        best = min(best, time.perf_counter() - start)
    return best


def as_uvdata(data):
    from astropy.coordinates import EarthLocation
    from pyuvdata import Telescope, UVData

    baselines, times, channels = data.shape
    telescope = Telescope.new(
        name="line",
        instrument="line",
        location=EarthLocation.from_geodetic(21.4, -30.7, 1050),
        antenna_positions={n: np.array([0, 30.0 * n, 0]) for n in range(baselines + 1)},
        update_from_known=False,
    )
    uvdata = UVData.new(
        freq_array=150e6 + 1e5 * np.arange(channels),
        polarization_array=np.array([-5]),
        times=2458000.2 + np.arange(times) * 43 / 86400,
        telescope=telescope,
        antpairs=[(n, n + 1) for n in range(baselines)],
        do_blt_outer=True,
        empty=True,
    )
    for n, spectra in enumerate(data):
        uvdata.data_array[uvdata.antpair2ind(n, n + 1), :, 0] = spectra
    return uvdata


def fastest_hera_pspec(data, weighting):
    """Seconds for every pair, leaving out the time to load the data."""
    from hera_pspec import PSpecData

    uvdata = as_uvdata(data)
    left, right = map(list, zip(*itertools.combinations(uvdata.get_antpairs(), 2), strict=True))
    options = {
        "input_data_weight": {"uniform": "identity", "empirical": "iC"}[weighting],
        "store_window": False,
        "verbose": False,
    }
    times = []
    for fft, sampling in itertools.product((True, False), repeat=2):
        for _ in range(5 if data.shape[-1] < 50 else 1):
            peer = PSpecData(dsets=[uvdata, uvdata], wgts=[None, None])
            start = time.perf_counter()
            peer.pspec(
                left, right, (0, 1), ("xx", "xx"), allow_fft=fft, sampling=sampling, **options
            )
            times.append(time.perf_counter() - start)
    return min(times)


def compare(channels, weighting):
    data = complex_noise(np.random.default_rng(0), (BASELINES[channels], TIMES, channels))

    def together():
        streams = Streams(data[None], np.ones((1, *data.shape[:2])))
        return Estimator(Weighting(weighting), np.ones(channels)).fit(streams).power

    def pair_by_pair():
        return [delay_spectrum(*pair, weighting) for pair in itertools.combinations(data, 2)]

    with offline():
        theirs = fastest_hera_pspec(data, weighting)
    ours, pairs = seconds(together, 20), seconds(pair_by_pair, 10)
    print(
        f"{channels} channels, {weighting}: hera_pspec {1e3 * theirs:.0f} ms; a group at once "
        f"{1e3 * ours:.2f} ms ({theirs / ours:.0f}×); delay_spectrum on each pair "
        f"{1e3 * pairs:.2f} ms ({theirs / pairs:.0f}×)",
        flush=True,
    )


def injections(weighting):
    observation = SimulatedPaper(datasets=1).observe()
    settings = PspecSettings(weighting=weighting, fringe_filter="beam")

    def run():
        measure(prepare_bands(observation, settings, World())[0], weighting, Job(World()))

    print(f"1000 injections and their limits, {weighting}: {seconds(run, 2):.2f} s", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        if find_spec("hera_pspec"):
            for channels, weighting in itertools.product((20, 100), ("uniform", "empirical")):
                compare(channels, weighting)
        for weighting in ("uniform", "empirical", "cross-validated"):
            injections(weighting)
