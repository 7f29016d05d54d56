"""A campaign's settings, checked against each other before any work starts."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Discriminator, Field, Tag, model_validator

from eorhpc import checks
from eorhpc.campaign.observed_bins import ObservedBins
from eorhpc.campaign.own_parameters import OWN_PARAMETERS, check_own_simulation
from eorhpc.campaign.sections import (
    Design,
    Ensembling,
    Inference,
    Name,
    Observation,
    ParameterName,
    RealData,
    Simulation,
    Slurm,
    Statistics,
    Training,
    UserSimulation,
)
from eorhpc.cosmology import LINE_FREQUENCY, Cosmology
from eorhpc.inference.prior import Normal, Prior, Range
from eorhpc.settings import Settings, optional
from eorhpc.statistics.bins import Grid
from eorhpc.statistics.bispectrum import checked_shape_edges

#: The tables that each stage's result depends on.
SIMULATED = ("cosmology", "simulation", "parameters", "design", "statistics", "observations")
TRAINED = (*SIMULATED, "emulator")
INFERRED = (*TRAINED, "ensemble", "inference", "data")
#: The observation that every campaign has: the whole box, with no noise.
IDEAL = "ideal"
#: Keys of [simulation] that change no result.
PRACTICAL = {"threads", "timeout", "seconds", "memory_gb", "folder"}


def _lowered(table: Any) -> dict[str, Any]:
    return {key.lower(): value for key, value in table.items()} if isinstance(table, dict) else {}


def _whose(simulation: Any) -> str:
    is_users = isinstance(simulation, UserSimulation) or "function" in _lowered(simulation)
    return "<user's>" if is_users else "<ours>"


def _respelt(table: Any, names: Mapping[str, str]) -> Any:
    """With each key in the letter case that `names` has for it."""
    if not isinstance(table, dict):
        return table
    if len(_lowered(table)) < len(table):
        raise ValueError("a parameter is given twice, in different letter case")
    return {names.get(key.lower(), key): value for key, value in table.items() if value is not None}


class Config(Settings):
    format_version: Literal[1] = 1
    cosmology: Cosmology = Cosmology()
    simulation: Annotated[
        Annotated[Simulation, Tag("<ours>")] | Annotated[UserSimulation, Tag("<user's>")],
        Discriminator(_whose),
    ]
    parameters: dict[ParameterName, Range] = Field(min_length=1)
    design: Design
    statistics: Statistics = Statistics()
    observations: dict[Name, Observation] = Field(default_factory=dict)
    emulator: Training = Training()
    ensemble: Ensembling = Ensembling()
    inference: Inference = Inference()
    data: RealData = optional(RealData())
    slurm: Slurm = optional(Slurm())

    @model_validator(mode="before")
    @classmethod
    def _parameters_in_any_case(cls, table: Any) -> Any:
        """Ours take our spelling and order; a user's keep those of [parameters]."""
        tables = _lowered(table)
        if not isinstance(ranges := tables.get("parameters"), dict) or len(tables) < len(table):
            return table
        is_ours = _whose(tables.get("simulation")) == "<ours>"
        names = {name.lower(): name for name in (OWN_PARAMETERS if is_ours else ranges)}
        ranges = _respelt(ranges, names)
        tables["parameters"] = {n: ranges[n] for n in names.values() if n in ranges} | ranges
        if isinstance(inference := tables.get("inference"), dict):
            tables["inference"] = {
                key: _respelt(value, names)
                if key.lower() in ("truth", "fixed", "priors")
                else value
                for key, value in inference.items()
            }
        return tables

    @property
    def design_prior(self) -> Prior:
        """What the models fill."""
        return Prior(self.parameters)

    @property
    def hot_prior(self) -> Prior:
        """The same without the spin temperature, whose effect is known exactly."""
        return Prior(dict(list(self.parameters.items())[: -1 if self.varies_spin else None]))

    @property
    def prior(self) -> Prior:
        """What a fit assumes."""
        chosen = self.inference.priors.items()
        ranges = self.design_prior.ranges | {n: p for n, p in chosen if isinstance(p, Range)}
        normals = {name: prior for name, prior in chosen if isinstance(prior, Normal)}
        return Prior(ranges, normals, self.inference.fixed)

    @property
    def truth(self) -> np.ndarray:
        """The mock's parameters; any that is not given sits at its prior's median."""
        median = self.prior.from_unit(np.full(len(self.prior.free), 0.5))
        pairs = zip(self.prior.names, median, strict=True)
        return np.array([self.inference.truth.get(*pair) for pair in pairs])

    @property
    def observation(self) -> str:
        """The one that is fitted."""
        return self.inference.observation or next(iter(self.observations), IDEAL)

    def with_inference(self, **changes: Any) -> Self:
        return self.model_copy(update={"inference": self.inference.model_copy(update=changes)})

    def with_models(self, count: int) -> Self:
        design = Design.from_table(self.design.model_dump() | {"models": count}, "--models")
        return self.model_copy(update={"design": design})

    @property
    def box(self) -> Simulation | None:
        """The simulation, if it is our own."""
        return self.simulation if isinstance(self.simulation, Simulation) else None

    @property
    def redshifts(self) -> tuple[float, ...]:
        """Rising. Each is one band of an observation."""
        return self.simulation.snapshots

    @property
    def is_tiled(self) -> bool:
        return self.box is not None and self.box.tiles > 1

    @property
    def needs_volume_fraction(self) -> bool:
        """Whether the neutral fraction by volume gets an emulator."""
        return len(self.redshifts) > 1 or bool(self.data.neutral_fractions)

    @property
    def has_cubes(self) -> bool:
        return self.simulation.box_size is not None

    @property
    def varies_spin(self) -> bool:
        """If so, the spin temperature is the last parameter."""
        return self.box is not None and "t_spin" in self.parameters

    @property
    def varies_background(self) -> bool:
        return bool(self.box and {"h", "omega_m", "omega_b"} & self.parameters.keys())

    @property
    def needs_ensemble(self) -> bool:
        """Whether `infer`, given no file, simulates new seeds for its errors."""
        return self.has_cubes and self.inference.errors == "ensemble" and not self.data.is_given

    @property
    def needs_noisy_mock(self) -> bool:
        """Whether it simulates new seeds for its data."""
        is_noisy = self.inference.mock == "noisy" and self.inference.errors != "paper"
        return is_noisy and not self.data.is_given

    @property
    def grid(self) -> Grid:
        cells = self.simulation.cells or 0
        return Grid((cells,) * 3, checks.box_sides(self.simulation.box_size))

    @property
    def observed_bins(self) -> ObservedBins:
        return ObservedBins.of(self.statistics, self.grid)

    @property
    def for_ensemble(self) -> Self:
        """Itself or, with a stand-in, the campaign in that simulation and the observed bins."""
        if not (stand_in := self.ensemble.stand_in):
            return self
        box = self.simulation.model_dump() | stand_in.model_dump() | {"tiles": 1}
        bins = self.observed_bins.as_settings
        changes = {
            "simulation": Simulation.from_table(box, "ensemble.stand_in"),
            "statistics": self.statistics.model_copy(
                update=bins | {"k_perp_edges": None, "k_par_edges": None}
            ),
            "ensemble": self.ensemble.model_copy(update={"stand_in": None}),
        }
        return self.model_copy(update=changes)

    @property
    def shares_realisation(self) -> bool:
        """Whether one N-body run of ours serves every model."""
        varies_cosmology = self.parameters.keys() & Cosmology.model_fields.keys()
        return self.box is not None and self.box.realisations == "shared" and not varies_cosmology

    def named(self, values: np.ndarray) -> dict[str, float]:
        return dict(zip(self.parameters, values.tolist(), strict=True))

    def cosmology_at(self, values: np.ndarray) -> Cosmology:
        """The cosmology of the model with these parameters."""
        varied = {n: v for n, v in self.named(values).items() if n in Cosmology.model_fields}
        return Cosmology.from_table(self.cosmology.model_dump() | varied, "parameters")

    def tables(self, names: tuple[str, ...]) -> dict[str, Any]:
        """These tables, as far as they affect a result. Observing time matters only to a fit."""
        ignored = {"stations"} if "inference" in names else {"stations", "hours"}
        exclude: dict[str, Any] = {"observations": {"__all__": ignored}, "simulation": PRACTICAL}
        tables = self.model_dump(mode="json", include=set(names), exclude=exclude)
        if "inference" in names:  # under "data", a fit records the file that it was given
            tables["[data]"] = tables.pop("data", None)
        return tables if self.box else tables | {"the order of parameters": list(self.parameters)}

    @model_validator(mode="after")
    def _simulator_can_do_it(self) -> Self:
        if self.box:
            check_own_simulation(self.box, self.design_prior, self.cosmology)
        elif reserved := {"neutral_fraction", "optical_depth"} & self.parameters.keys():
            raise ValueError(f"{reserved.pop()} is a result. Give your parameter another name.")
        if self.has_cubes and self.inference.noise:
            raise ValueError("inference.noise is for summaries. A cube's is in [observations].")
        if not self.has_cubes:
            unusable = self.observations or self.data.is_given or self.statistics != Statistics()
            if unusable or self.inference.errors != "ensemble":
                raise ValueError(
                    "[statistics], [observations], [data] and inference.errors are for cubes. "
                    "Remove them, or set box_size, cells and redshift in [simulation]."
                )
        return self

    @model_validator(mode="after")
    def _bands_are_apart(self) -> Self:
        """A fit takes them for separate volumes."""
        gaps = -np.diff(LINE_FREQUENCY / np.add(1, self.redshifts)) / 1e6
        for name, observation in self.observations.items():
            if observation.bandwidth_mhz > gaps.min(initial=np.inf):
                raise ValueError(
                    f"the bands of observations.{name} overlap: z = "
                    f"{self.redshifts[gaps.argmin()]:g} and the next are {gaps.min():.3g} MHz "
                    "apart. Lower bandwidth_mhz, or space the redshifts more widely."
                )
        if len(gaps) and self.inference.errors == "paper":
            raise ValueError('inference.errors = "paper" is for one redshift.')
        if self.data.optical_depth and self.varies_background:
            raise ValueError("data.optical_depth needs h, omega_m and omega_b to be constant.")
        return self

    @model_validator(mode="after")
    def _bins_fit_the_grid(self) -> Self:
        for name, edges in self.statistics if self.has_cubes else ():
            label = f"statistics.{name}"
            if name in ("n_edges", "cos_edges"):
                checked_shape_edges(label, edges)
            elif name.endswith("_edges") and edges is not None:
                self.grid.check_below_nyquist(label, checks.bin_edges(label, edges))
                if edges[-1] <= self.grid.fundamental:
                    raise ValueError(
                        f"{label} ends below this box's lowest wavenumber, "
                        f"{self.grid.fundamental:.3g}/Mpc. Raise it, or use a larger box."
                    )
        if self.has_cubes:
            ObservedBins.of(self.statistics, self.grid)
        return self

    @model_validator(mode="after")
    def _stand_in_can_do_it(self) -> Self:
        if not (stand_in := self.ensemble.stand_in):
            return self
        if not self.box or self.box.realisations != "shared":
            raise ValueError("ensemble.stand_in is for our own simulator, with one shared seed.")
        if stand_in.cells < (needed := self.observed_bins.grid.shape[0]):
            raise ValueError(
                f"ensemble.stand_in has {stand_in.cells} cells a side, and the observed bins need "
                f"{needed}. Raise it, or set lower statistics.observed_k and observed_k1."
            )
        box = self.for_ensemble.box
        assert box
        try:
            check_own_simulation(box, self.design_prior, self.cosmology)
        except ValueError as error:
            raise ValueError(f"ensemble.stand_in: {error}") from None
        return self

    @model_validator(mode="after")
    def _inference_is_within_the_design(self) -> Self:
        settings, ranges = self.inference, self.design_prior.ranges
        for key in ("truth", "fixed", "priors"):
            for name, given in getattr(settings, key).items():
                if (span := ranges.get(name)) is None:
                    varied = ", ".join(ranges)
                    raise ValueError(
                        f"inference.{key} sets {name!r}, but the parameters are {varied}."
                    )
                ends = (given.low, given.high) if isinstance(given, Range) else [given]
                for value in [given.mean] if isinstance(given, Normal) else ends:
                    if not span.low <= value <= span.high:
                        raise ValueError(
                            f"inference.{key} has {name} = {value:g}, outside its range of "
                            f"{span.low:g} to {span.high:g}. Move it inside, or widen the range."
                        )
        if both := settings.fixed.keys() & settings.priors.keys():
            raise ValueError(f"inference gives {both.pop()} both a prior and a fixed value.")
        for name, value in () if self.data.is_given else settings.truth.items():
            span, fixed = self.prior.ranges[name], settings.fixed.get(name, value)
            if value != fixed or not span.low <= value <= span.high:
                raise ValueError(
                    f"inference.truth has {name} = {value:g}, which inference.fixed or "
                    "inference.priors rules out. Make them agree."
                )
        if len(settings.fixed) == len(ranges):
            raise ValueError("inference.fixed leaves no parameter to fit.")
        if settings.walkers < (needed := 2 * len(self.prior.free)):
            raise ValueError(f"inference.walkers must be at least {needed}: two a parameter.")
        return self

    @model_validator(mode="after")
    def _observation_exists(self) -> Self:
        if IDEAL in self.observations:
            raise ValueError(f"observations.{IDEAL} is built in. Give yours another name.")
        if self.observation not in (names := [IDEAL, *self.observations]):
            raise ValueError(
                f"inference.observation is {self.observation!r}, but the observations are "
                f"{', '.join(names)}."
            )
        return self


def dataset_name(observation: str, statistic: str) -> str:
    """Where campaign.h5 keeps it."""
    return statistic if observation == IDEAL else f"observations/{observation}/{statistic}"
