"""Chains in GetDist's text format. A `root` is a folder and a name, as GetDist takes it."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from eorhpc.files import check_format, format_header, replacing, write_text
from eorhpc.inference.prior import Prior
from eorhpc.inference.sampling import Chain

FORMAT = ("eorhpc chain", 1)
LABELS = {
    "m_min": r"M_{\rm min}\,[M_\odot]",
    "n_ion": r"N_{\rm ion}",
    "r_mfp": r"R_{\rm mfp}\,[{\rm Mpc}]",
    "h": "h",
    "omega_m": r"\Omega_{\rm m}",
    "omega_b": r"\Omega_{\rm b}",
    "sigma_8": r"\sigma_8",
    "n_s": r"n_{\rm s}",
    "mass_slope": r"\alpha",
    "redshift_slope": r"\beta",
    "t_spin": r"T_{\rm S}\,[{\rm K}]",
    "neutral_fraction": r"\bar x_{\rm HI}",
    "optical_depth": r"\tau",
}
AT_REDSHIFT = "neutral_fraction_z"


def neutral_names(redshifts: Sequence[float]) -> list[str]:
    """What the neutral fraction at each redshift is called. GetDist's names hold no point."""
    names = [f"{AT_REDSHIFT}{redshift:g}".replace(".", "p") for redshift in redshifts]
    return names if len(names) > 1 else ["neutral_fraction"]


def label(name: str) -> str:
    """A parameter's name in LaTeX."""
    if name.startswith(AT_REDSHIFT):
        return f"{LABELS['neutral_fraction']}({name.removeprefix(AT_REDSHIFT).replace('p', '.')})"
    return LABELS.get(name) or r"\mathrm{" + name.replace("_", r"\_") + "}"


def chain_path(root: Path, index: int) -> Path:
    return root.with_name(f"{root.name}_{index + 1}.txt")


def existing(root: Path) -> list[Path]:
    return list(root.parent.glob(f"{root.name}_[0-9]*.txt"))


def write_chain(root: Path, index: int, chain: Chain, derived: Iterable[np.ndarray]) -> None:
    """Columns: weight, -ln likelihood, the parameters, and the `derived` ones."""
    header = {
        **format_header(*FORMAT),
        "steps": chain.steps,
        "autocorrelation_time": chain.autocorrelation_time,
    }
    weights = np.ones(len(chain.samples))
    table = np.column_stack([weights, -chain.log_likelihood, chain.samples, *derived])
    with replacing(chain_path(root, index)) as partial:
        np.savetxt(partial, table, fmt="%.9g", header=json.dumps(header))


def read_chain(root: Path, index: int, prior: Prior) -> tuple[Chain, np.ndarray]:
    """A chain, and its columns of derived parameters."""
    path = chain_path(root, index)
    with path.open() as file:
        header = json.loads(file.readline().removeprefix("#"))
        check_format(path, header, *FORMAT)
        table = np.loadtxt(file)
    samples, derived = np.hsplit(table[:, 2:], [len(prior.names)])
    samples = samples.clip(*prior.limits.T)  # rounding in the file can overstep them
    return Chain(samples, -table[:, 1], header["steps"], header["autocorrelation_time"]), derived


def write_names(root: Path, prior: Prior, derived: Sequence[str]) -> None:
    names = [f"{name} {label(name)}" for name in prior.names]
    limits = dict(zip(prior.names, prior.limits, strict=True))
    limits |= {name: (value, value) for name, value in prior.fixed.items()}
    ranges = [f"{name} {low} {high}" for name, (low, high) in limits.items()]
    for suffix, lines in {
        ".paramnames": [*names, *(f"{name}* {label(name)}" for name in derived)],
        ".ranges": [*ranges, *(f"{name} 0 1" for name in derived)],
        ".properties.ini": ["burn_removed = T"],
    }.items():
        write_text(root.with_suffix(suffix), "\n".join(lines) + "\n")
