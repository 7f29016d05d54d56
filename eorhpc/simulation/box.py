"""What to simulate."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from eorhpc.cosmology import Cosmology
from eorhpc.settings import Settings, optional

#: The fewest particles that make a halo.
MIN_PARTICLES = 10
LINKING_LENGTH = 0.2  # mean particle spacings
LISTED = ("redshift", "redshifts")
Redshift = Annotated[float, Field(ge=0, le=30)]


class Box(Settings):
    """A periodic cube at one redshift or several. The presets explain each setting."""

    box_size: float = Field(gt=0)  # Mpc
    particles: int = Field(ge=16)  # a side
    cells: int = Field(ge=8)  # a side
    redshift: Redshift  # the lowest
    redshifts: tuple[Redshift, ...] = optional(())  # all of them, rising, if there are several
    sources: Literal["halos", "hybrid"] = "hybrid"
    space: Literal["real", "redshift"] = "redshift"
    steps: int = Field(10, ge=1)
    start_redshift: float = Field(49, le=1000)
    ionization: Literal["excursion-set", "photon-conserving"] = optional("excursion-set")
    tiles: int = optional(1, ge=1)  # a side

    @model_validator(mode="before")
    @classmethod
    def _either_key_takes_a_list(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        keys = sorted((key for key in table if key.lower() in LISTED), key=len)
        if not keys or not isinstance(listed := table[keys[-1]], list | tuple):
            return table
        if not listed or not all(isinstance(value, int | float) for value in listed):
            raise ValueError(f"{keys[-1]} must list one number or more.")
        if len(set(listed)) < len(listed):
            raise ValueError(f"{keys[-1]} lists a value twice.")
        if len(keys) > 1 and table[keys[0]] != min(listed):
            raise ValueError("give redshift or redshifts, not both.")
        rest = {key: value for key, value in table.items() if key not in keys}
        return rest | {"redshift": min(listed), "redshifts": sorted(listed) * (len(listed) > 1)}

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if self.start_redshift <= self.snapshots[-1]:
            raise ValueError("start_redshift must be above every redshift.")
        if self.cells > self.particles:
            raise ValueError(
                f"{self.cells} cells a side cannot be filled by {self.particles} particles a side. "
                "Use fewer cells or more particles."
            )
        return self

    @property
    def snapshots(self) -> tuple[float, ...]:
        """Every redshift, rising."""
        return self.redshifts or (self.redshift,)

    def at(self, redshift: float) -> Self:
        """The same box at this redshift alone."""
        return self.model_copy(update={"redshift": redshift, "redshifts": ()})

    @property
    def scale_factor(self) -> float:
        return 1 / (1 + self.redshift)

    def particle_mass(self, cosmology: Cosmology) -> float:
        """In Msun."""
        return cosmology.matter_density * (self.box_size / self.particles) ** 3
