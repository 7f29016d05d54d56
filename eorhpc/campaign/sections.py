"""The tables of a config, each checked on its own."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    field_validator,
    model_validator,
)

from eorhpc.errors import InputError
from eorhpc.inference.measurements import HistoryData
from eorhpc.inference.prior import Normal, Range
from eorhpc.inference.sampling import Sampling
from eorhpc.instrument.telescope import Telescope
from eorhpc.settings import Settings, optional
from eorhpc.simulation.box import Box, Redshift
from eorhpc.statistics.bins import COS_EDGES, N_EDGES

Seed = Annotated[int, Field(ge=0, lt=2**63)]
Name = Annotated[str, BeforeValidator(str.lower), Field(pattern=r"^[a-z][a-z0-9_-]{0,39}$")]
ParameterName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,39}$")]
#: One word to the shell and to SLURM.
Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9_\[(][A-Za-z0-9_.,:+@/&|*()\[\]-]*$")]
#: Many libraries take no larger seed.
USER_SEEDS = 2**31


class Simulation(Box):
    """Our own simulator. A range in [parameters] replaces any of the last three."""

    seed: Seed = 1
    realisations: Literal["shared", "independent"] = "shared"
    save_cubes: bool = False
    mass_slope: float = optional(0, ge=-3, le=3)
    redshift_slope: float = optional(0, ge=-20, le=20)
    t_spin: float | None = optional(None, gt=0)  # K; None is much hotter than the CMB


class UserSimulation(Settings):
    """A user's function. It gives a cube if `box_size` is set, and otherwise only summaries."""

    function: str
    options: dict[str, JsonValue] = Field(default_factory=dict)
    box_size: float | None = Field(None, gt=0)  # Mpc
    cells: int | None = Field(None, ge=8)  # a side
    redshift: Redshift | None = None
    seed: int = Field(1, ge=0, lt=USER_SEEDS)
    realisations: Literal["shared", "independent"] = "shared"
    save_cubes: bool = False
    threads: int = Field(1, ge=1)
    timeout: float | None = Field(None, gt=0, le=2e6)  # s
    seconds: float | None = Field(None, gt=0)  # for a model, if `plan` is not to measure it
    memory_gb: float | None = Field(None, gt=0)  # likewise
    folder: Path = Path()  # filled in on loading: where the function is looked for

    @model_validator(mode="before")
    @classmethod
    def _summaries_have_their_own_seeds(cls, table: dict[str, Any]) -> dict[str, Any]:
        """Their scatter about the emulator then measures their covariance."""
        is_settled = {"box_size", "realisations"} & set(map(str.lower, table))
        return table if is_settled else table | {"realisations": "independent"}

    @field_validator("function")
    @classmethod
    def _names_a_function(cls, text: str) -> str:
        place, _, name = text.rpartition(":")
        if not (place and name.isidentifier()):
            raise ValueError(f'give "file.py:name" or "package.module:name", not {text!r}.')
        return text

    @model_validator(mode="after")
    def _a_cube_is_described(self) -> Self:
        if self.box_size or self.cells or self.save_cubes:
            needed = ("box_size", "cells", "redshift")
            if missing := [key for key in needed if getattr(self, key) is None]:
                raise ValueError(f"a function that returns a cube needs {' and '.join(missing)}.")
        return self

    @property
    def snapshots(self) -> tuple[float, ...]:
        return (float("nan") if self.redshift is None else self.redshift,)


class Design(Settings):
    models: int = Field(ge=1, le=1_000_000)
    test_fraction: float = Field(0.1, gt=0, le=0.5)
    seed: Seed = 1

    @property
    def test_models(self) -> int:
        return round(self.models * self.test_fraction)


class Statistics(Settings):
    """Bin edges, in 1/Mpc. None takes the estimator's default."""

    k_edges: tuple[float, ...] | None = None
    k_perp_edges: tuple[float, ...] | None = None
    k_par_edges: tuple[float, ...] | None = None
    k1_edges: tuple[float, ...] | None = None
    n_edges: tuple[float, ...] = N_EDGES
    cos_edges: tuple[float, ...] = COS_EDGES
    #: Observations and fits leave out the bins whose middle lies above these.
    observed_k: float | None = optional(None, gt=0)
    observed_k1: float | None = optional(None, gt=0)


class Observation(Telescope):
    """A telescope, and the signal and time for which its modes are weighted."""

    weights_hours: float = Field(1000, gt=0)
    weights_delta2: float = Field(20, gt=0)  # mK²
    stations_id: str | None = None  # filled in on loading, to notice a changed table

    def check_stations(self) -> None:
        if self.stations and self.stations_hash() != self.stations_id:
            raise InputError(f"{self.stations} has changed since this campaign began. Restore it.")


class Training(Settings):
    search: int = Field(0, ge=0, le=10_000)
    seed: Seed = 1


class StandIn(Settings):
    """What a cheaper simulation of the same box has in place of these keys of [simulation]."""

    particles: int
    cells: int
    sources: Literal["halos", "hybrid"] = "hybrid"
    steps: int = 4


class Ensembling(Settings):
    realisations: int = Field(20, ge=16, le=10_000)
    anchors: int = Field(24, ge=6, le=500)
    seed: Seed = 1
    stand_in: StandIn | None = optional(None)


class Inference(Sampling):
    observation: Name | None = None  # the first of [observations], or else the ideal one
    errors: Literal["ensemble", "gaussian", "paper"] = "ensemble"
    mock: Literal["noisy", "mean"] = "noisy"
    components: int = Field(5, ge=1)
    truth: dict[ParameterName, float] = Field(default_factory=dict)
    fixed: dict[ParameterName, float] = Field(default_factory=dict)
    priors: dict[ParameterName, Range | Normal] = Field(default_factory=dict)
    k_range: tuple[float, float] | None = None
    k1_range: tuple[float, float] | None = None
    n_range: tuple[float, float] | None = None
    cos_range: tuple[float, float] | None = None
    z_range: tuple[float, float] | None = optional(None)
    noise: dict[str, NonNegativeFloat | tuple[NonNegativeFloat, ...]] = optional(
        {}
    )  # σ, by summary
    seed: Seed = 1

    @field_validator("priors", mode="before")
    @classmethod
    def _priors_by_their_keys(cls, priors: Any) -> Any:
        """Choose each one's kind first, so that a fault is not reported for both kinds."""

        def parsed(name: str, prior: Any) -> Range | Normal:
            is_normal = isinstance(prior, dict) and {"mean", "sigma"} & set(map(str.lower, prior))
            return (Normal if is_normal else Range).from_table(prior, name)

        return {n: parsed(n, p) for n, p in priors.items()} if isinstance(priors, dict) else priors

    @field_validator("k_range", "k1_range", "n_range", "cos_range", "z_range")
    @classmethod
    def _rises(cls, span: tuple[float, float] | None) -> tuple[float, float] | None:
        if span and span[0] >= span[1]:
            raise ValueError(f"give the lower limit first, not {list(span)}.")
        return span


class RealData(HistoryData):
    """What is fitted in place of a mock."""

    limits: tuple[str, ...] = ()  # names, files, or folders of `eorhpc pspec`
    model_error: float = Field(0.2, ge=0, le=1)  # the fractional σ of a model's Δ² at a limit
    loss_corrected: bool = True

    @field_validator("limits", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @property
    def is_given(self) -> bool:
        return bool(self.limits or self.optical_depth or self.neutral_fractions)


class Slurm(Settings):
    """The site, and how much of it to ask for. docs/clusters.md explains each."""

    account: Word | None = None
    partition: Word | None = None
    qos: Word | None = None
    constraint: Word | None = None
    modules: tuple[Word, ...] = ()
    launcher: tuple[str, ...] = Field(("srun", "--mpi=pmi2"), min_length=1)
    cores_per_node: int = Field(32, ge=1)
    memory_per_node_gb: float = Field(120, gt=0)
    nodes: int | None = Field(None, ge=1)
    max_nodes: int = Field(16, ge=1)
    array: int | None = Field(None, ge=1, le=100_000)
    hours: float = Field(12, ge=1 / 30, le=2400)
    warning_seconds: int = Field(60, ge=10, le=3600)
    requeues: int = Field(20, ge=0)
