"""Pictures of a lightcone."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, ListedColormap, Normalize, TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from eorhpc.cosmology import LINE_FREQUENCY
from eorhpc.report.page import new_figure, plain_log_ticks
from eorhpc.simulation.lightcone import Lightcone
from eorhpc.simulation.lightcone_statistics import BandStatistics


def _colours(picture: np.ndarray) -> tuple[ListedColormap, Normalize]:
    """Black at 0, warm for emission and cold for absorption."""
    low, high = np.percentile(picture, [0.5, 99.5])
    shades = np.linspace(0, 1, 128)
    warm = colormaps["magma"](shades)
    cold = LinearSegmentedColormap.from_list("", ["lightcyan", "deepskyblue", "navy", "k"])(shades)
    # Restoring the power leaves ripples about 0 in ionized gas, which need no scale of their own.
    if low >= -0.3 * high:
        return ListedColormap(warm), Normalize(0, high or 1)
    if high <= -0.3 * low:
        return ListedColormap(cold), Normalize(low, 0)
    return ListedColormap(np.vstack([cold, warm])), TwoSlopeNorm(0, low, high)


def lightcone_picture(cone: Lightcone) -> Figure:
    """The plane x = 0, which is all that is read of a lightcone from `open_lightcone`."""
    picture, (across, _, depth) = cone.brightness[0], cone.sides
    figure, axes = new_figure(height=1.2 + min(max(9.3 * across / depth, 1), 4))
    near = cone.distances[0] - across / len(picture) / 2
    extent = (near, near + depth, 0, across)
    image = axes.imshow(picture, *_colours(picture), origin="lower", extent=extent, aspect="auto")
    bar = figure.colorbar(image, label=r"$\delta T_{\rm b}$ [mK]", pad=0.01, aspect=10)
    bar.ax.set_yscale("linear")
    axes.set_ylabel("Mpc")
    for axis, label, megahertz in ((axes, "redshift", False), (axes.twiny(), "MHz", True)):
        values = cone.frequencies / 1e6 if megahertz else cone.redshifts
        ticks = MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(values.min(), values.max())
        ticks = ticks[(ticks >= 0.998 * values.min()) & (ticks <= 1.002 * values.max())]
        redshifts = LINE_FREQUENCY / 1e6 / ticks - 1 if megahertz else ticks
        places = np.interp(redshifts, cone.redshifts, cone.distances)
        axis.set_xticks(places, [f"{tick:g}" for tick in ticks])
        axis.set(xlim=extent[:2], xlabel=label)
    return figure


def band_spectra(bands: Sequence[BandStatistics]) -> Figure:
    """Δ² of each band, and the mean brightness that was removed from it."""
    figure, (left, right) = new_figure(1, 2, height=4)
    redshifts = [band.redshift for band in bands]
    scale = ScalarMappable(
        Normalize(*np.quantile([band.redshift_range for band in bands], [0, 1])), "viridis"
    )
    for band, colour in zip(bands, scale.to_rgba(np.array(redshifts)), strict=True):
        shown = band.power.delta2 > 0
        left.loglog(band.power.k[shown], band.power.delta2[shown], color=colour)
    left.set(xlabel="$k$ [1/Mpc]", ylabel=r"$\Delta^2$ [mK$^2$]")
    left.set_ylim(bottom=max(left.get_ylim()[0], 1e-5 * left.get_ylim()[1]))
    plain_log_ticks(left.xaxis)
    figure.colorbar(scale, ax=left, label="redshift")
    right.plot(redshifts, [band.mean for band in bands], "o-")
    right.set(xlabel="redshift", ylabel=r"mean $\delta T_{\rm b}$ [mK]")
    return figure
