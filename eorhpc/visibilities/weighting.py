"""The weighting matrices R of Cheng et al. sections II.4 and III.3, and cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

import numpy as np

from eorhpc.errors import InputError
from eorhpc.visibilities import crossvalidation
from eorhpc.visibilities.arrays import divide
from eorhpc.visibilities.coherence import correlated_times
from eorhpc.visibilities.products import Streams

FIXED = ("uniform", "given", "matrix")
PLAIN = ("empirical", "diagonal", "other-baselines", "other-lsts", "cross-validated")
WITH_GAMMA = ("identity", "trace")
WITH_MODES = ("downweight", "project")
NAMES = FIXED + PLAIN + WITH_GAMMA + WITH_MODES
SINGULAR_CONDITION = 1e12
ALL_TIMES = slice(None)

Blocks = list[tuple[slice, np.ndarray | None]]


@dataclass(frozen=True)
class Weighting:
    """A rule for R. C is each stream's covariance over time, with no mean removed.

    uniform           R = I
    given             the inverse of the covariance `matrix`
    matrix            `matrix` itself
    empirical         C⁻¹
    identity          (C + γI)⁻¹, with γ = `strength` in the data's units squared
    trace             (C + γ Tr(C) I)⁻¹
    downweight        C⁻¹ with all but the top `strength` eigenvalues set to `floor`, or their mean
    project           I without the top `strength` eigenmodes
    diagonal          the inverse of C's diagonal
    other-baselines   the inverse covariance of the group's other baselines
    other-lsts        the inverse covariance of the other half of the times
    cross-validated   see `crossvalidation`

    The last two leave `guard` times between the weighted data and those that give the covariance.
    By default it is measured from the data.
    """

    name: str = "uniform"
    strength: float | None = None
    matrix: np.ndarray | None = field(default=None, repr=False, compare=False)
    floor: float | None = None
    guard: int | None = None

    def __post_init__(self) -> None:
        name, strength = self.name, self.strength
        if name not in NAMES:
            hint = get_close_matches(name, NAMES, n=1)
            way_out = f"Did you mean {hint[0]}?" if hint else f"Use one of {', '.join(NAMES)}."
            raise InputError(f"There is no weighting {name!r}. {way_out}")
        if name in WITH_GAMMA and not (strength is not None and 0 < strength < np.inf):
            raise InputError(f"The weighting {name} needs a positive γ, as in {name}:0.09.")
        if name in WITH_MODES and not (strength and strength > 0 and float(strength).is_integer()):
            raise InputError(f"The weighting {name} needs a count of eigenmodes, as in {name}:3.")
        if name in FIXED + PLAIN and strength is not None:
            raise InputError(f"The weighting {name} takes no number. Remove :{strength:g}.")
        if self.guard is not None and self.guard < 0:
            raise InputError(f"guard is {self.guard}. Give a number of times, 0 or more.")

    @classmethod
    def parse(cls, weighting: "str | Weighting") -> "Weighting":
        """From text such as "empirical", "trace:0.09" or "project:3"."""
        if isinstance(weighting, Weighting):
            return weighting
        if not isinstance(weighting, str):
            raise InputError(
                'Give a weighting by name, or a covariance as Weighting("given", matrix=C).'
            )
        name, _, number = weighting.strip().lower().partition(":")
        try:
            strength = float(number) if number else None
        except ValueError:
            raise InputError(f"In the weighting {weighting}, {number!r} is not a number.") from None
        return cls(name, strength)

    def __str__(self) -> str:
        return self.name if self.strength is None else f"{self.name}:{self.strength:g}"

    @property
    def depends_on_data(self) -> bool:
        return self.name not in FIXED

    def guarded(self, streams: Streams, at_least: Callable[[], int] = int) -> "Weighting":
        """With the guard fixed from these data, so that injections do not change it."""
        if self.guard is not None or self.name not in ("other-lsts", "cross-validated"):
            return self
        return replace(self, guard=max(at_least(), correlated_times(streams)))

    def matrices(self, streams: Streams, check: bool = True) -> Blocks:
        """Blocks of time, each with its R as [dataset, baseline, ν, ν′], or None for I.

        The first two axes have length 1 where streams share a matrix.
        """
        if self.name == "uniform":
            return [(ALL_TIMES, None)]
        if self.name in FIXED:
            return [(ALL_TIMES, self._fixed(streams.data.shape[-1]))]
        guard = self.guarded(streams).guard or 0
        if self.name == "cross-validated":
            return list(crossvalidation.block_weights(streams, guard))
        if self.name == "other-lsts":
            return [
                (times, inverse_covariance(streams.covariance(others), streams, check))
                for times, others in crossvalidation.halves(streams.data.shape[2], guard)
            ]
        return [(ALL_TIMES, self._from_covariance(streams, check))]

    def _fixed(self, channels: int) -> np.ndarray:
        matrix = np.asarray(self.matrix if self.matrix is not None else [], complex)
        if matrix.shape[-2:] != (channels, channels) or not np.isfinite(matrix).all():
            raise InputError(
                f"The weighting {self.name} needs a finite {channels} × {channels} matrix, a row "
                f"for each channel, but its matrix has shape {matrix.shape}."
            )
        matrix = matrix.reshape((1,) * (4 - matrix.ndim) + matrix.shape)
        if self.name == "matrix":
            return matrix
        values = np.linalg.eigvalsh(matrix)
        hermitian = np.abs(matrix - matrix.mT.conj()).max() <= 1e-6 * np.abs(matrix).max()
        if not hermitian or np.any(values[..., 0] <= values[..., -1] / SINGULAR_CONDITION):
            raise InputError(
                "The given covariance is singular, or is not Hermitian and positive. "
                "Add the noise variance to its diagonal, or take it from more times."
            )
        return np.linalg.inv(matrix)

    def _from_covariance(self, streams: Streams, check: bool) -> np.ndarray:
        covariance = streams.covariance()
        identity = np.eye(covariance.shape[-1])
        if self.name == "other-baselines":
            if covariance.shape[1] < 2:
                raise InputError(
                    "The weighting other-baselines needs two or more redundant baselines in each "
                    "group. Choose another weighting."
                )
            own = covariance.sum(axis=0, keepdims=True)
            return inverse_covariance(own.sum(axis=1, keepdims=True) - own, streams, check)
        if self.name == "empirical":
            return inverse_covariance(covariance, streams, check)
        covariance *= divide(1.0, streams.weights.sum(axis=2))[..., None, None]
        if self.name == "diagonal":
            return identity * divide(1.0, np.linalg.diagonal(covariance).real)[..., None]
        assert self.strength is not None
        if self.name in WITH_MODES:
            return self._without_top_modes(covariance, int(self.strength))
        scale = _trace(covariance) if self.name == "trace" else 1.0
        return np.linalg.inv(covariance + self.strength * scale * identity)

    def _without_top_modes(self, covariance: np.ndarray, count: int) -> np.ndarray:
        channels = covariance.shape[-1]
        if count >= channels:
            raise InputError(
                f"The weighting {self} leaves nothing of {channels} channels. Take fewer modes."
            )
        values, vectors = np.linalg.eigh(covariance)
        top, removed = vectors[..., -count:], np.ones(count)
        if self.name == "downweight":
            floor = self.floor or values[..., :-count].mean(axis=-1, keepdims=True)
            removed = 1 - divide(floor, values[..., -count:])
        return np.eye(channels) - (top * removed[..., None, :]) @ top.mT.conj()


def _trace(covariance: np.ndarray) -> np.ndarray:
    """Tr C, or 1 for a stream with no data, shaped to multiply matrices."""
    trace = np.linalg.trace(covariance).real
    return np.where(trace > 0, trace, 1.0)[..., None, None]


def inverse_covariance(covariance: np.ndarray, streams: Streams, check: bool) -> np.ndarray:
    """The unregularised inverse, over the channels that were ever measured."""
    channels = covariance.shape[-1]
    measured = np.linalg.diagonal(covariance).real > 0
    if streams.gap_filling is not None:
        # A channel that is always filled repeats the others, which would make C singular.
        measured = measured & (np.linalg.diagonal(streams.gap_filling) > 0)
    both = measured[..., None] & measured[..., None, :]
    scaled = covariance * both / _trace(covariance)
    # The ridge is at the level of rounding. It keeps the brightest injections finite.
    inverse = np.linalg.inv(scaled + np.eye(channels) * np.where(measured, 1e-15, 1)[..., None])
    if check and np.abs(inverse).max() > SINGULAR_CONDITION:
        rank = np.linalg.matrix_rank(scaled, 1 / SINGULAR_CONDITION, hermitian=True)
        raise InputError(
            f"The empirical covariance is singular: the data hold only about "
            f"{rank[rank > 0].min()} independent spectra for {channels} channels. Fringe-rate "
            "filtering and short observations do this. Use the weighting uniform or "
            "trace:0.09, more times, or a narrower band."
        )
    return inverse * both
