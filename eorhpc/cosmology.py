"""A flat ΛCDM universe of matter and Λ, in Mpc and Msun with no factors of h."""

from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.constants import speed_of_light
from scipy.special import hyp2f1

from eorhpc.settings import Settings

#: 3 H0² / 8πG for h = 1, in Msun/Mpc³.
CRITICAL_DENSITY = 2.77536627e11
CMB_TEMPERATURE = 2.7255  # K
LINE_FREQUENCY = 1420.405751768e6  # Hz


def spin_factor(redshift: Any, t_spin: Any) -> Any:
    """The 21-cm brightness of gas at `t_spin` (K) over that of very hot gas: 1 − T_CMB/T_spin."""
    return 1 - CMB_TEMPERATURE * (1 + redshift) / t_spin


class Cosmology(Settings):
    """The defaults are those of Tiwari et al. (2022)."""

    h: float = Field(0.6704, ge=0.2, le=1.5)
    omega_m: float = Field(0.3183, ge=0.05, le=1)
    omega_b: float = Field(0.04902, gt=0)
    sigma_8: float = Field(0.8347, gt=0, le=2)
    n_s: float = Field(0.9619, ge=0.5, le=1.5)

    @model_validator(mode="after")
    def _baryons_are_part_of_matter(self) -> Self:
        if self.omega_b >= self.omega_m:
            raise ValueError("omega_b must be less than omega_m, which includes it.")
        return self

    @property
    def matter_density(self) -> float:
        """Comoving, in Msun/Mpc³."""
        return CRITICAL_DENSITY * self.h**2 * self.omega_m

    def expansion_rate(self, a: float) -> float:
        """H/H0 at scale factor `a`."""
        return float(np.sqrt(self.omega_m / a**3 + 1 - self.omega_m))

    def matter_fraction(self, a: float) -> float:
        return self.omega_m / (a**3 * self.expansion_rate(a) ** 2)

    def growth(self, a: float) -> float:
        """The linear growth factor, 1 today."""
        return self._unnormalised_growth(a) / self._unnormalised_growth(1)

    def growth_rate(self, a: float) -> float:
        """d ln(growth) / d ln a."""
        return self.matter_fraction(a) * (2.5 * a / self._unnormalised_growth(a) - 1.5)

    def _unnormalised_growth(self, a: float) -> float:
        return a * float(hyp2f1(1 / 3, 1, 11 / 6, a**3 * (1 - 1 / self.omega_m)))

    def mean_brightness(self, redshift: float) -> float:
        """21-cm brightness in mK of hot, neutral gas at mean density (Bharadwaj & Ali 2005)."""
        baryons = self.omega_b * self.h**2 / 0.02 * 0.7 / self.h
        return 4.0 * (1 + redshift) ** 2 * baryons / self.expansion_rate(1 / (1 + redshift))

    def comoving_distance(self, redshift: float) -> float:
        """In Mpc, which is also the Mpc in a radian."""
        return float(self.to_astropy().comoving_distance(redshift).value)

    def hubble_distance(self, redshifts: np.ndarray) -> np.ndarray:
        """c/H in Mpc, which is the comoving depth of a unit of redshift."""
        rates = np.sqrt(self.omega_m * (1 + redshifts) ** 3 + 1 - self.omega_m)
        return speed_of_light / (1e5 * self.h * rates)

    def depth_per_hertz(self, redshift: float) -> float:
        """Comoving Mpc along the line of sight in one hertz of the redshifted 21-cm line."""
        return (
            float(self.hubble_distance(np.array(redshift))) * (1 + redshift) ** 2 / LINE_FREQUENCY
        )

    def to_astropy(self) -> Any:
        """The same universe, for distances and times."""
        from astropy.cosmology import FlatLambdaCDM

        return FlatLambdaCDM(H0=100 * self.h, Om0=self.omega_m, Ob0=self.omega_b)
