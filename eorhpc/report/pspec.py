"""The HTML report of `eorhpc pspec`."""

from pathlib import Path
from typing import Any

import numpy as np

from eorhpc.parallel.world import World
from eorhpc.report import pspec_data_plots, pspec_plots
from eorhpc.report.page import embed_all, write_page
from eorhpc.visibilities.analysis import BandResult
from eorhpc.visibilities.band import Band
from eorhpc.visibilities.binning import dimensionless
from eorhpc.visibilities.limits import Spectrum


def _facts(band: Band) -> dict[str, str]:
    observation, best = band.observation, band.chains[band.best_group]
    groups = [chain.group for chain in band.chains]
    low, high = observation.frequencies[[0, -1]] / 1e6
    datasets = "an even and an odd dataset" if len(groups[0].data) == 2 else "one dataset"
    flagged = sum(np.sum(g.exposure == 0) for g in groups) / sum(g.exposure.size for g in groups)
    return {
        "Data": f"{observation.telescope}, {observation.polarisation}, {datasets}",
        "Band": f"{low:.2f} to {high:.2f} MHz, {observation.frequencies.size} channels",
        "LST": f"{observation.lst[0] % 24:.2f} to {observation.lst[-1] % 24:.2f} h, "
        f"{observation.lst.size} times",
        "Baselines used": f"{sum(len(g.antennas) for g in groups)} of "
        f"{sum(len(g.antennas) for g in observation.groups)}; redundant groups: {len(groups)}",
        "Flagged": f"{flagged:.1%}",
        "Beam": f"{band.beam.origin}: Ω_p {band.beam.omega_p.mean():.3g} sr, "
        f"Ω_pp {band.beam.omega_pp.mean():.3g} sr",
        "Most sensitive group": f"{len(best.group.antennas)} × {best.group.length:.1f} m",
        "Its integration time": f"{band.integration_time(best):.0f} s, "
        f"in {best.independent_samples:.1f} independent samples",
        "Fringe-rate filter": band.settings.fringe_filter
        + f", which keeps {best.fringe_gain:.0%} of the sky's power" * bool(best.fringe_filter),
    }


def _comparison_row(spectrum: Spectrum, k: float) -> dict[str, Any]:
    index = np.abs(spectrum.k - k).argmin()
    return {
        "name": spectrum.weighting,
        "limit": spectrum.delta2_limit[index],
        "raw": dimensionless(spectrum.k, spectrum.uncorrected_limit)[index],
        "recovered": spectrum.recovered[index],
    }


def _section(result: BandResult, world: World) -> dict[str, Any]:
    band, spectrum, little_h = result.band, result.spectrum, result.band.settings.little_h
    k = float(spectrum.k[spectrum.delta2_limit.argmin()])
    compared = [s for s in result.comparison.values() if isinstance(s, Spectrum)]
    lossiest = sorted(compared, key=lambda s: float(np.median(s.recovered)))[:1]
    injected = [spectrum, *(s for s in lossiest if s.weighting != spectrum.weighting)]
    drawings = {
        "limits": lambda: pspec_plots.limits_figure(result),
        "injection": lambda: pspec_plots.injection_figure(injected, k, little_h),
        "noise": lambda: pspec_plots.noise_figure(result),
        "data": lambda: pspec_data_plots.data_figure(band),
        "covariance": lambda: pspec_data_plots.covariance_figure(band),
    }
    if compared:
        drawings["comparison"] = lambda: pspec_plots.comparison_figure(compared, k, little_h)
    columns = (
        spectrum.k,
        spectrum.delta2_limit,
        spectrum.delta2,
        spectrum.delta2_error,
        spectrum.recovered,
    )
    return {
        "result": result,
        "k": k,
        "facts": _facts(band),
        "rows": np.column_stack(columns).tolist(),
        "compared": [_comparison_row(s, k) for s in compared],
        "refused": {name: why for name, why in result.comparison.items() if isinstance(why, str)},
        "figures": embed_all(world, drawings),
    }


def headline(result: BandResult) -> str:
    spectrum = result.spectrum
    best = spectrum.delta2_limit.argmin()
    if np.isinf(spectrum.delta2_limit[best]):
        return f"z = {result.redshift:.2f}: no limit, as {spectrum.weighting} loses too much signal"
    k_unit, _ = pspec_plots.unit_labels(result.band.settings.little_h)
    return (
        f"z = {result.redshift:.2f}: Δ² < ({np.sqrt(spectrum.delta2_limit[best]):.4g} mK)² "
        f"at k = {spectrum.k[best]:.3f}{k_unit.replace('1/', '/').replace('h', ' h')} "
        f"(95%, {spectrum.weighting} weighting)"
    )


def write_pspec_report(
    path: Path, results: list[BandResult], inputs: list[str], world: World
) -> None:
    """Every rank must call this: they share the drawing."""
    settings = results[0].band.settings
    sections = [_section(result, world) | {"headline": headline(result)} for result in results]
    if world.is_root:
        write_page(
            path,
            "pspec.html",
            telescope=results[0].band.observation.telescope,
            sections=sections,
            k_unit=pspec_plots.unit_labels(settings.little_h)[0],
            settings=settings.model_dump(mode="json"),
            inputs=inputs,
        )
