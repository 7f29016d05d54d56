"""A trained emulator: prediction, its error, and its file. Needs numpy only."""

import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from eorhpc.emulation.accuracy import RelativeError
from eorhpc.emulation.correction import Correction
from eorhpc.emulation.domain import check_inside
from eorhpc.emulation.ensemble import Ensemble
from eorhpc.emulation.hyperparameters import Hyperparameters
from eorhpc.emulation.scaling import Scaling
from eorhpc.emulation.scatter import PATTERN_NEIGHBOURS, Scatter
from eorhpc.emulation.spin import Spin
from eorhpc.emulation.tables import as_numbers
from eorhpc.errors import InputError
from eorhpc.files import read_arrays, write_arrays
from eorhpc.shipped import shipped_emulators

FORMAT = "eorhpc emulator"
FORMAT_VERSION = 2
#: What a campaign's folder stands for: the first of these that it holds.
IN_CAMPAIGN = ("emulators/delta2.npz", "emulators/summaries.npz")
_PLAIN_PARTS = {
    "hyperparameters": Hyperparameters,
    "inputs": Scaling,
    "outputs": Scaling,
    "error": RelativeError,
    "scatter": Scatter,
}


@dataclass(frozen=True, eq=False, repr=False)
class Emulator:
    names: tuple[str, ...]
    domain: np.ndarray  # (parameters, 2): the lowest and highest value allowed
    hyperparameters: Hyperparameters
    varies: np.ndarray  # which outputs the networks predict
    constants: np.ndarray  # the value of the others; NaN for an empty bin
    inputs: Scaling
    outputs: Scaling
    ensemble: Ensemble
    error: RelativeError
    scatter: Scatter
    output_names: tuple[str, ...] = ()  # of a campaign's bins, or of a table's columns
    spin: Spin | None = None  # if the last parameter is the spin temperature

    def predict(self, parameters: ArrayLike) -> np.ndarray:
        """The outputs, (models, outputs), at `parameters`, (models, p) or one model's (p,)."""
        table = self._checked(parameters)
        predicted = varying = self.outputs.invert(self.ensemble.predict(self._points(table)))
        if not self.varies.all():
            predicted = np.tile(self.constants, (len(varying), 1))
            predicted[:, self.varies] = varying
        return predicted * self.spin.factors(table) if self.spin else predicted

    def error_covariance(
        self, parameters: ArrayLike, neighbours: int = PATTERN_NEIGHBOURS
    ) -> np.ndarray:
        """The covariance of the emulator's error near one model, (outputs, outputs).

        Constant and empty outputs have rows of zeros. Its pattern comes from about twice
        `neighbours` training models.
        """
        point = self._points(table := self._checked(parameters))
        if len(point) != 1:
            raise InputError(f"error_covariance takes one model, not {len(point)}.")
        predicted = self.outputs.invert(self.ensemble.predict(point))[0]
        root = self.scatter.covariance_root(point[0], self.outputs.apply(predicted), neighbours)
        root *= self.outputs.slope(predicted)
        if self.spin:
            root *= self.spin.factors(table)[:, self.varies]
        covariance = np.zeros((len(self.varies), len(self.varies)))
        covariance[np.ix_(self.varies, self.varies)] = root.T @ root
        return covariance

    def with_spin(self, spin: Spin, name: str, limits: np.ndarray) -> Self:
        """An emulator of hot gas, with the spin temperature as one more parameter."""
        domain = np.vstack([self.domain, limits])
        return replace(self, names=(*self.names, name), domain=domain, spin=spin)

    def without_spin(self) -> Self:
        return replace(self, names=self.names[:-1], domain=self.domain[:-1], spin=None)

    def _points(self, table: np.ndarray) -> np.ndarray:
        return self.inputs.apply(table[:, :-1] if self.spin else table)

    def _checked(self, parameters: ArrayLike) -> np.ndarray:
        table = np.atleast_2d(as_numbers(parameters, "parameters"))
        if table.shape[1:] != (len(self.names),):
            raise InputError(
                f"parameters must have shape (models, {len(self.names)}), for "
                f"{', '.join(self.names)}, but the shape is {table.shape}."
            )
        check_inside(table, self.domain, self.names)
        return table

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {
            "names": np.array(self.names),
            "domain": self.domain,
            "varies": self.varies,
            "constants": self.constants,
            "output_names": np.array(self.output_names, str),
        }
        if self.spin:
            arrays |= _flattened("spin", self.spin)
        for part in _PLAIN_PARTS:
            arrays |= _flattened(part, getattr(self, part))
        for name in ("kernels", "biases"):
            layers = getattr(self.ensemble, name)
            arrays |= {f"{name}.{index}": layer for index, layer in enumerate(layers)}
        return arrays | _flattened("correction", self.ensemble.correction)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        parts = {part: _rebuilt(part, kind, arrays) for part, kind in _PLAIN_PARTS.items()}
        layers = range(parts["hyperparameters"].depth + 1)
        return cls(
            names=tuple(arrays["names"].tolist()),
            domain=arrays["domain"],
            varies=arrays["varies"],
            constants=arrays["constants"],
            ensemble=Ensemble(
                kernels=tuple(arrays[f"kernels.{index}"] for index in layers),
                biases=tuple(arrays[f"biases.{index}"] for index in layers),
                correction=_rebuilt("correction", Correction, arrays),
            ),
            output_names=tuple(map(str, arrays.get("output_names", ()))),
            spin=_rebuilt("spin", Spin, arrays) if "spin.power" in arrays else None,
            **parts,
        )

    def save(self, path: str | Path) -> None:
        write_arrays(Path(path), self.to_arrays(), FORMAT, FORMAT_VERSION)

    def __repr__(self) -> str:
        return f"<Emulator of {len(self.varies)} outputs from {', '.join(self.names)}>"


def load_emulator(path_or_name: str | Path) -> Emulator:
    """Read a saved emulator, a campaign folder's of its power spectrum or summaries, or our own.

    Ours are "paper" for Δ² in mK², "paper/delta3" for Δ³ in mK³, "paper/neutral_fraction", and
    "paper/ska.delta2" and "paper/ska.delta3" with SKA-Low's mode weights.
    """
    given = Path(path_or_name)
    places = [given / name for name in IN_CAMPAIGN] if given.is_dir() else [given]
    path: Path | zipfile.Path | None = next(filter(Path.exists, places), None)
    if not (path := path or shipped_emulators().get(given.as_posix())):
        raise InputError(
            f"There is no emulator at {places[0]}. Those that come with eorhpc are "
            f"{', '.join(sorted(shipped_emulators()))}."
        )
    try:
        return Emulator.from_arrays(read_arrays(path, FORMAT, FORMAT_VERSION))
    except KeyError as missing:
        raise InputError(f"{path} lacks the array {missing}. Train the emulator again.") from None


def _flattened(prefix: str, part: Any) -> dict[str, np.ndarray]:
    return {f"{prefix}.{name}": np.asarray(value) for name, value in vars(part).items()}


def _rebuilt(prefix: str, kind: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    values = (arrays[f"{prefix}.{field.name}"] for field in fields(kind))
    return kind(*(value if value.ndim else value.item() for value in values))
