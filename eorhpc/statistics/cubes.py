"""A cube in a file, with its box in Mpc and any temperatures in mK."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from eorhpc import checks
from eorhpc.errors import InputError
from eorhpc.files import UNREADABLE
from eorhpc.statistics.bins import Grid
from eorhpc.statistics.formats import Header, Layout, read_header

#: What the libraries raise for a damaged file.
DAMAGE = (*UNREADABLE, TypeError, Warning)
MEGAPARSECS = {"pc": 1e-6, "kpc": 1e-3, "mpc": 1.0, "gpc": 1e3}
LENGTH = re.compile(r"(?P<before>h-1)?c?(?P<length>[kmg]?pc)(?P<after>/h|h-1)?")
#: In either letter case, since FITS headers are often in capitals and no cube is in megakelvin.
TEMPERATURES = {"K": "k|kelvins?", "mK": "mk|milli-?kelvins?", "uK": "[uµ]k|micro-?kelvins?"}
#: A box's side outside this range, in Mpc, is in some other unit.
SIDES = (1e-6, 1e6)
#: The cube of a larger cell, times the squared volume, could overflow.
LARGEST_CELL = 1e80


@dataclass(frozen=True)
class Stated:
    """What a user says about the cubes."""

    box_size: Sequence[float] | None = None
    box_unit: str | None = None
    h: float | None = None
    redshift: float | None = None
    unit: str | None = None
    over_mean: bool = False


@dataclass(frozen=True)
class Cube:
    path: Path
    layout: Layout
    grid: Grid
    redshift: float  # NaN if unknown
    unit: str
    factor: float  # from the file's numbers to `unit`
    over_mean: bool

    def read(self) -> np.ndarray:
        with _naming(self.path):
            cells = read_header(self.path, self.layout).read().reshape(self.grid.shape)
            if (largest := max(map(abs, checks.finite_range("it", cells)))) > LARGEST_CELL:
                raise InputError(f"a cell holds {largest:.3g}. Check its type and byte order.")
            factor = self.factor
            if self.over_mean:
                mean = cells.mean(dtype=float)
                if abs(mean) <= 1e-5 * cells.std(dtype=float):
                    raise InputError("its mean is zero. Leave out --over-mean.")
                factor /= mean
        return cells if factor == 1 else cells * np.float64(factor)


def describe(path: Path, layout: Layout, stated: Stated) -> Cube:
    """Check all that can be checked without reading the cells."""
    with _naming(path):
        header = read_header(path, layout)
        grid = Grid(_checked_shape(header), _box_size(header.facts, stated))
        redshift = _redshift(header.facts, stated)
        unit = stated.unit or ("1" if stated.over_mean else header.facts.get("unit")) or "mK"
        return Cube(path, layout, grid, redshift, *_in_millikelvin(str(unit)), stated.over_mean)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except DAMAGE as error:
        raise InputError(
            f"{path} is truncated or damaged: {error}. Write or copy it again."
        ) from None


def _checked_shape(header: Header) -> tuple[int, ...]:
    shape = tuple(size for size in header.shape if size != 1)
    if header.dtype.kind not in "biuf":
        raise InputError(f"it must hold real numbers, not {header.dtype}.")
    if len(shape) != 3 or min(shape) < 2:
        raise InputError(f"a cube has three axes of at least 2 cells, not shape {header.shape}.")
    needed, memory = math.prod(shape) * (header.dtype.itemsize + 4), psutil.virtual_memory().total
    if needed > memory:
        raise InputError(
            f"its header claims {shape} cells, which need {needed / 1e9:.3g} GB, and this machine "
            f"has {memory / 1e9:.3g}. If that size is right, use a larger machine."
        )
    return shape


def _redshift(facts: dict[str, Any], stated: Stated) -> float:
    redshift = facts.get("redshift") if stated.redshift is None else stated.redshift
    if redshift is None:
        return math.nan
    try:
        return checks.positive_number("redshift", float(redshift), zero=True)
    except (TypeError, ValueError):
        raise InputError(
            f"its redshift, {redshift}, is not one number from 0 up. Give one with --redshift."
        ) from None


def _box_size(facts: dict[str, Any], stated: Stated) -> checks.Triple:
    h = facts.get("h") if stated.h is None else stated.h
    if stated.box_size is None and "box_size" not in facts:
        raise InputError("it does not store its box size. Give --box-size, in Mpc.")
    # A length under the name `units` may be the box's unit, and not the cells'.
    is_unclear = "box_unit_unknown" in facts or _as_length(facts.get("unit"))
    unit = facts.get("box_unit", None if is_unclear else "Mpc")
    if stated.box_size is not None:
        option, given = "--box-size", _in_megaparsecs(stated.box_size, stated.box_unit or "Mpc", h)
    elif stated.box_unit or unit:
        option, given = "--box-unit", _in_megaparsecs(facts["box_size"], stated.box_unit or unit, h)
        unit = facts.get("box_unit")
    else:
        raise InputError(
            f"its box size, {facts['box_size']}, has no unit. Give --box-unit, such as Mpc/h."
        )
    try:
        stored = _in_megaparsecs(facts.get("box_size"), unit, h)
    except InputError:
        return given  # the file has none that is usable
    if not np.allclose(given, stored, rtol=1e-4):
        raise InputError(
            f"its box is {stored} Mpc, but {option} gives {given}. "
            "Leave the option out, or correct the file."
        )
    return stored


def _as_length(unit: Any) -> re.Match[str] | None:
    return LENGTH.fullmatch(re.sub(r"[\s^*(){}.]", "", str(unit).lower()))


def _in_megaparsecs(sides: Any, units: Any, h: Any) -> checks.Triple:
    factors = []
    for unit in np.atleast_1d(units):
        found = _as_length(unit)
        if not found or (found["before"] and found["after"]):
            raise InputError(f"the box's unit, {unit}, is not a length like Mpc, kpc or Mpc/h.")
        factors.append(MEGAPARSECS[found["length"]])
        if found["before"] or found["after"]:
            if h is None or not 0.1 < checks.positive_number("h", h) < 2:
                raise InputError(
                    f"the box is in {unit}, and h is {h}. Give --hubble, such as 0.68."
                )
            factors[-1] /= float(h)
    box = checks.box_sides(np.multiply(checks.box_sides(sides), factors))
    if min(box) < SIDES[0] or max(box) > SIDES[1]:
        raise InputError(f"a box of {box} Mpc is not plausible. Check --box-size and --box-unit.")
    return box


def _in_millikelvin(unit: str) -> tuple[str, float]:
    """Any unit that is not a temperature stays as it is."""
    for symbol, spellings in TEMPERATURES.items():
        unit = re.sub(rf"(?i)(?<!\S)({spellings})$", symbol, unit.strip())
    if unit in ("mK", "1"):
        return unit, 1
    from astropy import units  # slow to import

    parsed = units.Unit(unit, parse_strict="silent")
    return ("mK", float(parsed.to("mK"))) if parsed.is_equivalent("mK") else (unit, 1)
