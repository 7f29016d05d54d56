"""Corner plots of a campaign's chains, drawn by GetDist."""

import logging
from pathlib import Path

import matplotlib
import numpy as np
from getdist import MCSamples, chains, plots
from matplotlib.figure import Figure

from eorhpc.campaign.analysis import ANALYSES
from eorhpc.campaign.config import Config
from eorhpc.inference.chain_files import label, read_chain
from eorhpc.inference.prior import Prior
from eorhpc.report.page import COLOURS

ANALYSIS_COLOURS = dict(zip(ANALYSES, [*COLOURS[:4], COLOURS[0], *COLOURS[:3]], strict=True))
MOST_DRAWN = 8  # parameters


def _as_drawn(values: np.ndarray, prior: Prior) -> tuple[np.ndarray, list[str]]:
    """The free parameters on the scales that their ranges are even on, and the axes' labels."""
    columns, labels = [], []
    for name in prior.free[:MOST_DRAWN]:
        column, text = values[..., prior.names.index(name)], label(name)
        if prior.ranges[name].scale == "log":
            column, text = np.log10(column), rf"\log_{{10}} {text}"
        elif name == "m_min" and prior.ranges[name].high > 1e8:
            column, text = column / 1e9, r"M_{\rm min}\,[10^9 M_\odot]"
        columns.append(column)
        labels.append(text)
    return np.stack(columns, axis=-1), labels


def corner(
    folder: Path,
    analyses: list[str],
    config: Config,
    truth: np.ndarray | None,
    tightest: int | None = None,
) -> Figure:
    """The posteriors of `analyses`, or of the `tightest` few, with any `truth` marked."""
    matplotlib.use("agg")  # GetDist draws through pyplot, and a compute node has no screen
    chains.print_load_details = False
    logging.getLogger().setLevel(logging.ERROR)  # it warns there of each change of smoothing
    prior = config.prior
    limits, labels = _as_drawn(prior.limits.T, prior)

    def samples(analysis: str) -> MCSamples:
        runs = [read_chain(folder / analysis, i, prior)[0] for i in range(config.inference.chains)]
        return MCSamples(
            samples=_as_drawn(np.concatenate([run.samples for run in runs]), prior)[0],
            names=prior.free[:MOST_DRAWN],
            labels=labels,
            ranges=dict(zip(prior.free[:MOST_DRAWN], limits.T, strict=True)),
            label=ANALYSES[analysis],
            sampler="uncorrelated",
            settings={"fine_bins_2D": 128},  # a panel has few more pixels
        )

    posteriors = {analysis: samples(analysis) for analysis in analyses}
    # The narrowest is drawn last, on top.
    order = sorted(analyses, key=lambda name: np.linalg.det(posteriors[name].cov()))[:tightest][
        ::-1
    ]
    plotter = plots.get_subplot_plotter(width_inch=7 if len(labels) < 5 else 10)
    plotter.settings.figure_legend_frame = False
    plotter.triangle_plot(
        [posteriors[analysis] for analysis in order],
        filled=True,
        contour_colors=[ANALYSIS_COLOURS[analysis] for analysis in order],
        markers=None if truth is None else _as_drawn(truth, prior)[0].tolist(),
        legend_loc="upper right",
    )
    return plotter.fig
