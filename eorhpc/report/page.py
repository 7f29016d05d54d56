"""Self-contained HTML pages: escaped text and embedded figures."""

import base64
import io
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from eorhpc.files import replacing, write_text
from eorhpc.parallel.tasks import map_tasks
from eorhpc.parallel.world import World

Arrays = dict[str, np.ndarray]
FORMAT_VERSION = 1
#: Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#000000")


def new_figure(rows: int = 1, columns: int = 1, height: float = 3.6, **options: Any) -> Any:
    """A page-wide figure and its axes, as `pyplot.subplots` gives but with no global state."""
    figure = Figure(figsize=(11, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def plain_log_ticks(axis: Any) -> None:
    """Label a logarithmic axis with a few plain numbers, which minor labels would crowd."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 30 * low else (1,)))
    axis.set_major_formatter(FormatStrFormatter("%g"))
    axis.set_minor_formatter(NullFormatter())


def embed(figure: Figure) -> str:
    """The figure as the `src` of an image."""
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def save_figure(path: Path, figure: Figure) -> None:
    with replacing(path) as partial:
        figure.savefig(
            partial, format="png", dpi=110, metadata={"format_version": str(FORMAT_VERSION)}
        )


def embed_all(world: World, drawings: Mapping[str, Callable[[], Figure]]) -> dict[str, str]:
    """Draw and embed each figure, spread over ranks."""
    names = list(drawings)
    pictures = map_tasks(world, lambda task: embed(drawings[names[task]]()), len(names))
    return dict(zip(names, pictures, strict=True))


def write_page(path: Path, template: str, **content: Any) -> None:
    """Fill a template that extends base.html."""
    templates = Environment(
        loader=PackageLoader("eorhpc.report"), autoescape=True, undefined=StrictUndefined
    )
    page = templates.get_template(template)
    write_text(path, page.render(content, version=version("eorhpc"), format_version=FORMAT_VERSION))
