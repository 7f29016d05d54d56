"""What `eorhpc lightcone` writes."""

from pathlib import Path

from eorhpc.campaign.config import Config
from eorhpc.files import hdf5_stem
from eorhpc.report.lightcone_plots import band_spectra, lightcone_picture
from eorhpc.report.page import save_figure
from eorhpc.simulation.lightcone import Lightcone
from eorhpc.simulation.lightcone_file import write_lightcone
from eorhpc.simulation.lightcone_statistics import band_statistics


def write_with_pictures(path: Path, cone: Lightcone, config: Config) -> str:
    """Return what to tell the user."""
    bins = config.statistics
    bands = band_statistics(
        cone, **bins.model_dump(include={"k_edges", "k1_edges", "n_edges", "cos_edges"})
    )
    write_lightcone(path, cone, bands)
    picture, spectra = (Path(f"{hdf5_stem(path)}{end}") for end in (".png", ".bands.png"))
    save_figure(picture, lightcone_picture(cone))
    save_figure(spectra, band_spectra(bands))
    return f"Wrote {path}, with {len(bands)} bands' statistics, {picture.name} and {spectra.name}."
