"""Each table's header, and the rows that one stage adds to it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from benchmarks.speed.clock import one_core
from benchmarks.speed.inputs import Case, cubic
from benchmarks.speed.page import figure_text, seconds_text
from benchmarks.speed.stages import Stage
from benchmarks.speed.timing import Stopwatch

Rows = Iterator[list[str]]


@dataclass(frozen=True)
class Table:
    header: str
    rows: Callable[[Stage, Stopwatch], Rows]


def _beside(stage: Stage, case: Case, kind: str, watch: Stopwatch) -> list[str]:
    """The cells for the work, our time, the peer's, and our lead."""
    seconds, peer = watch.ours(stage, case), stage.peer
    cells = [f"{stage.title}, {case}", seconds_text(seconds)]
    if peer is None:  # the exact bispectrum, whose call counts its triangles
        rate = stage.prepare(watch.inputs, case, 1)() / seconds
        return [*cells, "none installable", f"{rate / 1e9:.1f}e9 triangles/s"]
    if not peer.installed:
        return [*cells, f"{peer.name} is not installed", ""]
    if kind == "large" and peer.takes_minutes_when_large and not watch.patient:
        return [*cells, f"{peer.name} not run", ""]
    same = kind in ("usual", *peer.kinds)
    theirs = watch.peer(peer, case if same else stage.usual)
    return [
        *cells,
        f"{peer.name} {seconds_text(theirs)}{'' if same else ' †'}",
        f"{figure_text(theirs / seconds)}×",
    ]


def targets(stage: Stage, watch: Stopwatch) -> Rows:
    cells = _beside(stage, stage.usual, "usual", watch)
    with one_core():
        floor, seconds = stage.floor(watch.inputs, stage.usual)
    distance = watch.ours(stage, stage.usual) / seconds
    yield [*cells, stage.target, f"{floor}: {seconds_text(seconds)}", f"{figure_text(distance)}×"]


def threads(stage: Stage, watch: Stopwatch) -> Rows:
    one, two = (watch.ours(stage, stage.usual, count) for count in (1, 2))
    yield [
        f"{stage.title}, {stage.usual}",
        seconds_text(one),
        seconds_text(two),
        f"{one / two:.2f}×",
    ]


def _cases(*kinds: str) -> Table:
    def rows(stage: Stage, watch: Stopwatch) -> Rows:
        for kind in kinds:
            if kind in stage.cases:
                yield _beside(stage, stage.cases[kind], kind, watch)

    return Table("| Work | Ours | Peer | Lead |", rows)


def first_calls(stage: Stage, watch: Stopwatch) -> Rows:
    case, peer = cubic(stage.first_call_size or stage.size), stage.peer
    stage.prepare(watch.inputs, case, 1)  # saves the input
    own = watch.first_call(stage.module, stage.prepare, case, 1)
    cells = [f"{stage.title}, {case}", " + ".join(map(seconds_text, own))]
    if peer is None or not peer.installed:
        yield [*cells, f"{peer.name} is not installed" if peer else "none installable", "", ""]
        return
    theirs = watch.first_call(peer.module, peer.prepare, case)
    leads = [f"{figure_text(lead)}×" for lead in (theirs[1] / own[1], sum(theirs) / sum(own))]
    yield [*cells, f"{peer.name} {' + '.join(map(seconds_text, theirs))}", *leads]


TABLES = {
    "targets": Table("| Work | Ours | Peer | Lead | Target | Floor | Ours over it |", targets),
    "threads": Table("| Work | One thread | Two | Gain |", threads),
    "layouts": _cases("small", "odd", "unequal", "float64", "Fortran"),
    "large": _cases("large"),
    "first-calls": Table(
        "| Work | Ours: import + call | Peer: import + call | Lead | With imports |", first_calls
    ),
}
