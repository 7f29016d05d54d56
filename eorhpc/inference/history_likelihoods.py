"""The likelihoods of the optical depth and of neutral fractions, on arrays of (walkers, z).

Each has `size`, `left_out`, `predict` and a call, as `LimitLikelihood` has.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from eorhpc.cosmology import Cosmology
from eorhpc.inference.measurements import Measurement, NeutralFraction
from eorhpc.inference.neutral_history import checked_fractions, neutral_history
from eorhpc.inference.optical_depth import optical_depth
from eorhpc.inference.redshift_range import RedshiftRange, distinct_redshifts

#: The neutral fraction changes by about 0.03 over this, which is less than any of its errors.
REDSHIFT_REACH = 0.1
#: A history that does not span these redshifts leaves τ to extrapolation.
NEEDED_FOR_DEPTH = (7, 10)


def _total(measurements: Sequence[Measurement], predicted: np.ndarray) -> np.ndarray:
    terms = (m.log_likelihood(column) for m, column in zip(measurements, predicted.T, strict=True))
    return sum(terms, np.zeros(len(predicted)))


def gives_depth(redshifts: ArrayLike) -> bool:
    """Whether neutral fractions at these redshifts fix the optical depth."""
    return bool(
        np.min(redshifts) <= NEEDED_FOR_DEPTH[0] and np.max(redshifts) >= NEEDED_FOR_DEPTH[1]
    )


class OpticalDepthLikelihood:
    """Takes neutral fractions weighted by **mass**."""

    def __init__(self, measured: Measurement, redshifts: ArrayLike, cosmology: Cosmology) -> None:
        self.redshifts, self.cosmology = distinct_redshifts(redshifts), cosmology
        (low, high), spanned = NEEDED_FOR_DEPTH, gives_depth(self.redshifts)
        self.used = [measured] if spanned else []
        self.size = len(self.used)
        excuse = f"the model's redshifts do not span {low} to {high}"
        self.left_out = [] if spanned else [f"The optical depth of {measured.source}: {excuse}"]

    def predict(self, neutral: np.ndarray) -> np.ndarray:
        """τ, as (walkers, size)."""
        if not self.used:
            return np.empty((len(neutral), 0))
        return optical_depth(self.redshifts, neutral, self.cosmology)[:, None]

    def __call__(self, neutral: np.ndarray) -> np.ndarray:
        """ln L of each walker."""
        return _total(self.used, self.predict(neutral))


class NeutralFractionLikelihood:
    """Takes neutral fractions weighted by **volume**."""

    def __init__(
        self,
        measured: Sequence[NeutralFraction],
        redshifts: ArrayLike,
        reach: float = REDSHIFT_REACH,
    ) -> None:
        self.redshifts = distinct_redshifts(redshifts)
        covered = RedshiftRange(self.redshifts, reach)
        self.used = [point for point in measured if point.redshift in covered]
        self.unused = [point for point in measured if point.redshift not in covered]
        self.size = len(self.used)
        self.left_out = [
            f"The neutral fraction at z = {point.redshift:g} of {point.source}: {covered.excuse()}"
            for point in self.unused
        ]

    def predict(self, neutral: np.ndarray) -> np.ndarray:
        """The neutral fraction at each used measurement, (walkers, size)."""
        if self.redshifts.size == 1:
            return checked_fractions(neutral, self.redshifts).repeat(self.size, axis=1)
        return neutral_history(self.redshifts, neutral, np.array([p.redshift for p in self.used]))

    def __call__(self, neutral: np.ndarray) -> np.ndarray:
        """ln L of each walker."""
        return _total(self.used, self.predict(neutral))
