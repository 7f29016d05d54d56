"""Results on disk: everything in HDF5, and the limits alone in the format of eor_limits."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import yaml

from eorhpc.cosmology import LINE_FREQUENCY
from eorhpc.files import format_header, replacing, write_text
from eorhpc.visibilities.analysis import BandResult
from eorhpc.visibilities.formats import LIMITS_FORMAT, RESULTS_FORMAT
from eorhpc.visibilities.injection import TERMS
from eorhpc.visibilities.limits import Spectrum
from eorhpc.visibilities.uncertainty import scatter_covariance

NOISE_TERMS = ("thermal", "with_signal", "analytic", "simulated")


def unit_names(little_h: bool) -> tuple[str, str]:
    """Of k and of P."""
    return ("h/Mpc", "mK2 Mpc3/h3") if little_h else ("1/Mpc", "mK2 Mpc3")


def _store(group: h5py.Group, units: str, arrays: Mapping[str, Any]) -> None:
    for name, values in arrays.items():
        group.create_dataset(name, data=values).attrs["units"] = units


def _fields(source: object, *names: str) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}


def _store_spectrum(group: h5py.Group, spectrum: Spectrum, little_h: bool) -> None:
    k_unit, power_unit = unit_names(little_h)
    group.attrs["weighting"] = spectrum.weighting
    _store(group, k_unit, _fields(spectrum, "k", "k_low", "k_high", "window_k", "window_edges"))
    _store(group, power_unit, _fields(spectrum, "power", "error", "bootstrap_error", "upper_limit"))
    _store(group, "mK2", _fields(spectrum, "delta2", "delta2_error", "delta2_limit"))
    _store(group, "", _fields(spectrum, "window", "recovered"))
    terms = {f"{name}_term": spectrum.terms[:, index] for index, name in enumerate(TERMS)}
    injection = _fields(spectrum.transfer, "power_in", "power_out") | terms
    _store(group.create_group("injection"), power_unit, injection)


def _store_baseline_groups(parent: h5py.Group, result: BandResult) -> None:
    band = result.band
    k_unit, power_unit = unit_names(band.settings.little_h)
    fits = band.fit(result.spectrum.weighting)
    for index, (chain, fitted) in enumerate(zip(band.chains, fits, strict=True)):
        group = parent.create_group(str(index))
        error = np.sqrt(np.diag(scatter_covariance(fitted)))
        across = band.geometry.k_perpendicular(chain.group.length)
        _store(group, power_unit, {"power": fitted.power, "error": error})
        _store(group, "", {"window": fitted.window, "antennas": chain.group.antennas})
        _store(group, "m", {"baseline": chain.group.vector})
        _store(group, k_unit, {"k_perpendicular": across})
        _store(group, "s", {"integration_time": band.integration_time(chain)})
        _store(group, "", {"independent_samples": chain.independent_samples})


def _store_band(group: h5py.Group, result: BandResult) -> None:
    band, little_h = result.band, result.band.settings.little_h
    k_unit, power_unit = unit_names(little_h)
    group.attrs.update(
        redshift=result.redshift, beam=band.beam.origin, notes="\n".join(result.notes)
    )
    _store_spectrum(group, result.spectrum, little_h)
    _store(group, "Hz", {"frequencies": band.observation.frequencies})
    _store(group, "h", {"lst": band.observation.lst})
    _store(group, "s", {"delays": band.delays})
    _store(group, k_unit, {"k_parallel": band.geometry.k_parallel(band.delays)})
    _store(group, "sr", _fields(band.beam, "omega_p", "omega_pp"))
    _store(group.create_group("noise"), power_unit, _fields(result.noise, *NOISE_TERMS))
    _store_baseline_groups(group.create_group("groups"), result)
    for test in result.null_tests:
        null = group.create_group(f"null_tests/{test.key}")
        null.attrs["passed"] = test.passed
        _store(null, power_unit, _fields(test, "power", "error"))
    for name, spectrum in result.comparison.items():
        if isinstance(spectrum, Spectrum):
            _store_spectrum(group.create_group(f"comparison/{name}"), spectrum, little_h)


def write_results(path: Path, results: list[BandResult]) -> None:
    first = results[0].band
    with replacing(path) as partial, h5py.File(partial, "w") as file:
        file.attrs.update(
            format_header(*RESULTS_FORMAT),
            settings=first.settings.model_dump_json(),
            telescope=first.observation.telescope,
            polarisation=first.observation.polarisation,
            h=first.settings.hubble,
        )
        for index, result in enumerate(results):
            _store_band(file.create_group(f"bands/{index}"), result)


def _rounded(values: Any) -> Any:
    """Lists of six-digit floats, which keep the file readable."""
    return [_rounded(v) for v in values] if np.ndim(values) else float(f"{values:.6g}")


def write_limits(path: Path, results: list[BandResult]) -> None:
    """Bins with no limit are left out. eor_limits ignores the keys that we add to its own."""
    first = results[0].band
    to_h_units = 1 if first.settings.little_h else 1 / first.settings.hubble
    rows, windows = [], []
    for result in results:
        spectrum, bounded = result.spectrum, np.isfinite(result.spectrum.upper_limit)
        half = np.array([-0.5, 0.5]) * result.band.spacing
        redshifts = LINE_FREQUENCY / (result.band.observation.frequencies[[0, -1]] + half) - 1
        rows.append(
            {
                "delta_squared": spectrum.delta2_limit[bounded],
                "k": spectrum.k[bounded] * to_h_units,
                "k_lower": spectrum.k_low[bounded] * to_h_units,
                "k_upper": spectrum.k_high[bounded] * to_h_units,
                "z": result.redshift,
                "z_lower": redshifts[1],
                "z_upper": redshifts[0],
            }
        )
        columns = _rounded(spectrum.window_k * to_h_units)
        windows.append({"k": columns, "window": _rounded(spectrum.window[bounded])})
    notes = [
        f"95% upper limits in mK^2, with {first.settings.weighting} weighting, corrected for "
        "signal loss by injection. k is in h/Mpc.",
        "Each limit bounds k^3/(2 pi^2) times its row of `windows` applied to P at that entry's k.",
        *(f"z = {result.redshift:.2f}: {note}" for result in results for note in result.notes),
    ]
    about = {
        "telescope": first.observation.telescope,
        "author": "eorhpc",
        "year": date.today().year,
        "doi": "unpublished",
        "notes": notes,
        **format_header(*LIMITS_FORMAT),
    }
    numbers = {
        "data": {key: [_rounded(row[key]) for row in rows] for key in rows[0]},
        "windows": windows,
    }
    text = yaml.safe_dump(about, sort_keys=False, allow_unicode=True)
    write_text(path, text + yaml.safe_dump(numbers, sort_keys=False, default_flow_style=None))
