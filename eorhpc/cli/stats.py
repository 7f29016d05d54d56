from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from eorhpc.cli.options import Ranks
from eorhpc.errors import InputError

if TYPE_CHECKING:
    from eorhpc.statistics.cubes import Cube
    from eorhpc.statistics.request import Request

EDGES = ("k_edges", "k1_edges", "n_edges", "cos_edges")


@Parameter(name="*", group="Reading")
@dataclass(frozen=True)
class Reading:
    box_size: str | None = None
    """One side or three, as 100 or 100,100,400, where the file does not store it."""
    box_unit: str | None = None
    """Of the box size, such as Mpc/h or kpc. The default is Mpc."""
    hubble: float | None = None
    """h, for a box in Mpc/h whose file does not store it."""
    redshift: float | None = None
    """In place of the file's."""
    unit: str | None = None
    """Of the cells, in place of the file's or else mK. Temperatures are converted to mK."""
    over_mean: bool = False
    """Divide each cube by its mean first."""
    dataset: str | None = None
    """Which array of an HDF5, npz or FITS file."""
    shape: str | None = None
    """Read raw binary with these cells a side, as 128 or 128,128,512."""
    dtype: str | None = None
    """Of raw binary, such as float32 or '>f8'."""
    order: Literal["C", "F"] = "C"
    """Of raw binary and cbin files: C if the last axis varies fastest."""
    offset: int = 0
    """Bytes to skip before raw binary."""


@Parameter(name="*", group="Estimators")
@dataclass(frozen=True)
class Estimators:
    bispectrum: Literal["exact", "shells", "none"] = "exact"
    """Shells reach the Nyquist frequency, and are also rebinned to shapes."""
    k_edges: str | None = None
    """Of the power spectrum, in 1/Mpc, as 0.1,0.2,0.5."""
    k1_edges: Annotated[str | None, Parameter(name="--k1-edges")] = None
    """Of a triangle's longest side, in 1/Mpc."""
    n_edges: str | None = None
    """Of k2/k1, from 0.5 to 1."""
    cos_edges: str | None = None
    """Of the cosine between k1 and -k2, from 0.5 to 1."""
    shell_edges: str | None = None
    """Of the shells, in 1/Mpc."""
    like: Path | None = None
    """Use the bins of this campaign folder, config or preset, ready for `eorhpc infer --data`."""
    observation: str | None = None
    """Weigh modes as this observation of the --like folder does."""
    multipoles: bool = False
    """Add the quadrupole and hexadecapole."""
    los_axis: Literal[0, 1, 2] = 2
    """The line of sight."""
    cross: Literal[2, 3] | None = None
    """Cross each 2 or 3 files in turn, which removes noise that they do not share."""
    taper: str | None = None
    """A scipy window for cubes that are not periodic, such as tukey,0.5 or blackmanharris."""
    taper_axes: str | None = None
    """The axes to taper, as 2 or 0,1. The default is all three."""
    subvolumes: int | None = None
    """Add errors from the scatter of this many subvolumes a side."""


def stats(
    *cubes: Path,
    out: Path,
    plots: bool = False,
    csv: bool = False,
    reading: Reading | None = None,
    estimators: Estimators | None = None,
    world: Ranks,
) -> None:
    """Power spectrum and bispectrum of your own cubes.

    Parameters
    ----------
    cubes
        21cmFAST or other HDF5, npy, npz, FITS, ReionYuga, cbin or raw binary files.
    out
        The HDF5 file to write.
    plots
        Also write PNG plots beside it.
    csv
        Also write CSV tables beside it.
    """
    from eorhpc.statistics.batch import measure_files

    chosen = estimators or Estimators()
    size = chosen.cross or 1
    if not cubes or len(cubes) % size:
        need = f"--cross {size} takes files {size} at a time" if chosen.cross else "Give a cube"
        raise InputError(f"{need}, but there are {len(cubes)}.")
    found = world.on_root(lambda: _describe(cubes, reading or Reading()))
    rows = [found[start : start + size] for start in range(0, len(found), size)]
    measure_files(world, rows, _request(chosen), _weights(chosen, found[::size]), out)
    if world.is_root:
        world.say(f"Wrote {', '.join(map(str, [out, *_write_extras(out, plots, csv)]))}.")


def _numbers(option: str, text: str | None, kind: type = float) -> Any:
    try:
        return None if text is None else [kind(word) for word in text.replace(",", " ").split()]
    except ValueError:
        wanted = "whole numbers" if kind is int else "numbers"
        raise InputError(
            f"--{option.replace('_', '-')} takes {wanted} with commas between, not {text!r}."
        ) from None


def _describe(paths: tuple[Path, ...], given: Reading) -> list["Cube"]:
    from eorhpc.statistics.cubes import Stated, describe
    from eorhpc.statistics.formats import Layout

    layout = Layout(
        given.dataset, _numbers("shape", given.shape, int), given.dtype, given.order, given.offset
    )
    sides = _numbers("box_size", given.box_size)
    stated = Stated(
        sides, given.box_unit, given.hubble, given.redshift, given.unit, given.over_mean
    )
    return [describe(path, layout, stated) for path in paths]


def _request(chosen: Estimators) -> "Request":
    from eorhpc.statistics.request import Request

    edges = {name: _numbers(name, getattr(chosen, name)) for name in (*EDGES, "shell_edges")}
    taper = None
    if chosen.like:
        edges |= {n: e for n, e in _campaign_edges(chosen.like).items() if edges[n] is None}
    if chosen.taper:
        name, _, settings = chosen.taper.partition(",")
        window = (name, *_numbers("taper", settings)) if settings else name
        taper = dict.fromkeys(_numbers("taper_axes", chosen.taper_axes, int) or range(3), window)
    elif chosen.taper_axes:
        raise InputError("--taper-axes needs a window. Add one, such as --taper tukey,0.5.")
    names = ("bispectrum", "multipoles", "los_axis", "subvolumes", "observation")
    return Request(**edges, **{name: getattr(chosen, name) for name in names}, taper=taper)


def _weights(chosen: Estimators, cubes: list["Cube"]) -> list[Any]:
    if chosen.observation is None:
        return [None] * len(cubes)
    from eorhpc.campaign.like import weights_like

    return weights_like(chosen.like, chosen.observation, [cube.redshift for cube in cubes])


def _campaign_edges(source: Path) -> dict[str, Any]:
    from eorhpc.campaign.like import edges_like

    return edges_like(source, EDGES)


def _write_extras(out: Path, plots: bool, csv: bool) -> list[Path]:
    from eorhpc.files import hdf5_stem
    from eorhpc.report.stats_tables import write_tables
    from eorhpc.statistics.output import read_statistics

    writers = [write_tables] * csv
    if plots:
        from eorhpc.report.stats_plots import write_plots  # slow to import

        writers.append(write_plots)
    return [path for write in writers for path in write(hdf5_stem(out), *read_statistics(out))]
