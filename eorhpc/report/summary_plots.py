"""Pictures of a campaign of a user's own summaries."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from eorhpc.report.page import COLOURS, Arrays, new_figure

MOST_PANELS, MOST_CURVES = 9, 100


def summaries_and_fit(fitted: Arrays, campaign: Arrays) -> Figure:
    """A panel for each summary: some of the models, the data and the best fit."""
    names = list(dict.fromkeys(fitted["names"].tolist()))[:MOST_PANELS]
    columns = min(len(names), 3)
    figure, panels = new_figure(-(-len(names) // columns), columns, squeeze=False)
    for axes, name in zip(panels.flat, names, strict=False):
        own = fitted["names"] == name
        data, error, model = (fitted[f"summaries{end}"][own] for end in ("", "_error", "_model"))
        models, mark = campaign["summaries"][:MOST_CURVES, own].T, "-" if len(data) > 1 else "_"
        axes.plot(models, mark, color="0.85", linewidth=0.6, markersize=30)
        axes.plot(model, mark, color=COLOURS[0], markersize=30, label="best fit")
        axes.errorbar(np.arange(len(data)), data, error, fmt=".", color=COLOURS[3], label="data")
        is_wide = models.min() > 0 and models.max() > 100 * models.min()
        axes.set(title=name, xlabel="index", yscale="log" if is_wide else "linear")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    for axes in panels.flat[len(names) :]:
        axes.remove()
    panels[0, 0].legend()
    return figure
