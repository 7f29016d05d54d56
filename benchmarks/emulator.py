"""The emulator's accuracy and speed. Run with one BLAS thread.

python -m benchmarks.emulator MODELS.npz [--splits N]    the authors' models, beside a plain GP
python -m benchmarks.emulator DIR                        a campaign's own test models
"""

import argparse
import time
import timeit
from pathlib import Path

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from eorhpc.campaign.folder import CampaignFolder
from eorhpc.campaign.misses import held_out_misses
from eorhpc.campaign.store import read_campaign
from eorhpc.campaign.train import load_emulators
from eorhpc.emulation.emulator import Emulator
from eorhpc.emulation.training import train_emulator

TRAINING_MODELS = 535
PERCENTILES = (50, 95)


def gaussian_process(parameters: np.ndarray, targets: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Matérn 5/2 in log parameters and log(1 + target), with lengths and noise of best evidence."""
    known, wanted, values = np.log(parameters), np.log(wanted), np.log1p(targets)
    standard = (values - values.mean(axis=0)) / values.std(axis=0)

    def kernel(points: np.ndarray, logs: np.ndarray) -> np.ndarray:
        distance = cdist(points / np.exp(logs[:-1]), known / np.exp(logs[:-1]))
        return (1 + distance + distance**2 / 3) * np.exp(-distance)

    def factor(logs: np.ndarray) -> tuple[np.ndarray, bool]:
        return cho_factor(kernel(known, logs) + np.exp(logs[-1]) * np.eye(len(known)))

    def cost(logs: np.ndarray) -> float:
        root = factor(logs)
        amplitude = np.mean(standard * cho_solve(root, standard))
        return np.log(amplitude) + 2 * np.log(np.diag(root[0])).mean()

    bounds = [(-3, 5)] * known.shape[1] + [(-23, 0)]
    start = [0] * known.shape[1] + [-12]
    logs = minimize(cost, start, bounds=bounds, options={"eps": 1e-4, "maxfun": 150}).x
    predicted = kernel(wanted, logs) @ cho_solve(factor(logs), standard)
    return np.expm1(predicted * values.std(axis=0) + values.mean(axis=0))


def coverage(emulator: Emulator, parameters: np.ndarray, miss: np.ndarray) -> float:
    """The percentage of misses inside the emulator's own 95% interval."""
    sigma = np.sqrt([np.diag(emulator.error_covariance(model)) for model in parameters])
    return 100 * np.mean((miss < 1.96 * sigma)[:, emulator.varies])


def report_speed(emulator: Emulator, parameters: np.ndarray) -> None:
    for size in (32, 128):
        batch = np.resize(parameters, (size, parameters.shape[1]))
        best = min(timeit.repeat(lambda batch=batch: emulator.predict(batch), number=200, repeat=5))
        print(f"  predicting {size} models: {best / 200 * 1e6:.0f} µs")


def authors_models(path: Path, splits: int) -> None:
    models = np.load(path)
    parameters, delta2 = models["z9_parameters"], models["z9_delta2"]
    print("split  median %  95th %  GP median %  GP 95th %  coverage %  training s")
    rows = []
    for split in range(splits):
        order = np.random.default_rng(1000 + split).permutation(len(delta2))
        train, test = np.split(order, [TRAINING_MODELS])
        test = test[models["z9_neutral_fraction"][test] > 0.1]
        start = time.perf_counter()
        emulator = train_emulator(parameters[train], delta2[train])
        seconds = time.perf_counter() - start
        miss = np.abs(emulator.predict(parameters[test]) - delta2[test])
        peer = gaussian_process(parameters[train], delta2[train], parameters[test])
        rows.append(
            [
                *np.percentile(100 * miss / delta2[test], PERCENTILES),
                *np.percentile(100 * np.abs(peer / delta2[test] - 1), PERCENTILES),
                coverage(emulator, parameters[test], miss),
                seconds,
            ]
        )
        print(f"{split:<6}", *(f"{value:9.3f}" for value in rows[-1]), flush=True)
    for summary in (np.min, np.median, np.max):
        print(f"{summary.__name__:<6}", *(f"{value:9.3f}" for value in summary(rows, axis=0)))
    report_speed(emulator, parameters[test])


def campaign(path: Path) -> None:
    folder = CampaignFolder(path)
    tables = read_campaign(folder, config := folder.config())
    neutral = tables["neutral_fraction"][tables["is_test"], 0]
    judged = (neutral > 0.1) & (neutral < 0.95)
    parameters = tables["parameters"][tables["is_test"]][judged]
    print(f"{judged.sum()} test models are 10% to 95% neutral")
    for name, emulator in load_emulators(folder, config).items():
        print(f"{name}, {emulator.varies.sum()} outputs")
        for kind, misses in held_out_misses(tables, emulator, name).items():
            values = misses[judged][np.isfinite(misses[judged])]
            under = f"; {np.mean(values < 0.3):.1%} under 0.3" * (kind == "in_sigma")
            print(f"  {kind}, median and 95th: {np.percentile(values, PERCENTILES)}{under}")
        truth = tables[name][tables["is_test"]][judged].reshape(len(parameters), -1)
        miss = np.abs(emulator.predict(parameters) - truth)
        print(f"  coverage: {coverage(emulator, parameters, miss):.1f}%")
        report_speed(emulator, parameters)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("path", type=Path)
    parser.add_argument("--splits", type=int, default=12)
    arguments = parser.parse_args()
    if arguments.path.is_dir():
        campaign(arguments.path)
    else:
        authors_models(arguments.path, arguments.splits)
