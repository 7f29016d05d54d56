"""Weights that never see the data they weight, and so cannot fit its signal away.

Each block of time is weighted by the covariance of the times beyond a guard on either side, pooled
over the group's streams. Eigenvalues that noise alone could give are levelled, so only foregrounds
are down-weighted, and fewer independent times than channels will do.
"""

from itertools import pairwise

import numpy as np

from eorhpc.errors import InputError
from eorhpc.visibilities.arrays import divide
from eorhpc.visibilities.products import Streams

BLOCKS = 12
NOISE_MARGIN = 3.0  # how far above the largest eigenvalue of noise a foreground must stand


def _too_short(times: int, guard: int) -> InputError:
    return InputError(
        f"The data stay correlated over {min(guard + 1, times)} of their {times} times, so some "
        "times have no independent ones to take a covariance from. Use a longer range of LST, "
        "or the weighting uniform or trace:0.09."
    )


def halves(times: int, guard: int) -> list[tuple[slice, slice]]:
    """Each half of the times, with the part of the other half that is independent of it."""
    middle = times // 2
    if middle <= guard:
        raise _too_short(times, guard)
    return [
        (slice(0, middle), slice(middle + guard, times)),
        (slice(middle, times), slice(0, middle - guard)),
    ]


def levelled_inverse(covariances: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """Inverses of [block, ν, ν′], each from `samples` independent spectra, with noise levelled."""
    values, vectors = np.linalg.eigh(covariances)
    values, channels = np.maximum(values, 0), values.shape[-1]
    fainter = np.arange(channels)
    level = divide(np.cumsum(values, axis=1) - values, fainter)
    # Were this mode the last foreground, the fainter ones would be noise with `spare` samples,
    # and Marchenko and Pastur's law would give the largest eigenvalue that they can reach.
    count = channels - fainter
    spare = np.maximum(samples[:, None] - count, 1)
    edge = level * (1 + np.sqrt(fainter / spare)) ** 2
    # With more modes than this, their eigenvectors would span the signal in other blocks too.
    most = np.maximum(np.minimum(0.75 * channels, 0.5 * samples[:, None]), 1)
    stands_out = (values > NOISE_MARGIN * edge) & (count <= most)
    bright = np.logical_or.accumulate(stands_out, axis=1)
    noise = np.mean(values, axis=1, keepdims=True, where=~bright)
    removed = bright * (1 - divide(noise, values))
    return np.eye(channels) - (vectors * removed[:, None]) @ vectors.mT.conj()


def block_weights(streams: Streams, guard: int) -> list[tuple[slice, np.ndarray]]:
    """Each block of time with its weighting matrix, [1, 1, ν, ν′]."""
    times = streams.data.shape[2]
    count = min(BLOCKS, times)
    edges = np.arange(count + 1) * times // count
    # Cut wherever a guard ends, so that each sample enters one product only.
    cuts = np.unique(np.clip([0, times, *(edges - guard), *(edges + guard)], 0, times))
    far = (cuts[1:] <= edges[:-1, None] - guard) | (cuts[:-1] >= edges[1:, None] + guard)
    if not far.any(axis=1).all():
        raise _too_short(times, guard)
    pieces = streams.pooled_covariances(tuple(cuts.tolist()))
    # Streams share their sky, so only times count as independent samples.
    independent = far @ np.diff(cuts) / (1 + guard)
    matrices = levelled_inverse(np.tensordot(far, pieces, 1), independent)
    blocks = zip(pairwise(edges.tolist()), matrices, strict=True)
    return [(slice(*span), matrix[None, None]) for span, matrix in blocks]
