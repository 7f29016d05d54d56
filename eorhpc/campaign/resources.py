"""The memory and disk that a campaign needs, so that one that cannot fit is refused at once."""

import shutil

from eorhpc.campaign.config import Config
from eorhpc.campaign.folder import CampaignFolder
from eorhpc.campaign.store import stored_outcomes
from eorhpc.errors import InputError
from eorhpc.parallel.node import job_memory
from eorhpc.simulation.subgrid import expected_octaves
from eorhpc.simulation.tile_layout import tile_peak_bytes
from eorhpc.statistics.bispectrum import checked_k1_edges

# Peak bytes, counted from the arrays that are alive at once.
PROCESS_BYTES = 0.2e9
PARTICLE_BYTES = 62  # force mesh, positions, momenta and the linear field
SNAPSHOT_BYTES = 24  # a particle's copy, while an early snapshot is searched
MESH_BYTES = 32  # of those, for the mesh, which goes before the last halos are drawn
DRAWN_HALO_BYTES = 115
KEPT_HALO_BYTES, KEPT_CELL_BYTES = 12, 8  # in a finished snapshot
CELL_BYTES = 36
OBSERVER_BYTES = 12  # for each cell
MODE_BYTES = 300  # a record of 24 images, and its bookkeeping


def _halos(config: Config) -> list[float]:
    """About how many each snapshot holds."""
    if not (box := config.box):
        return []
    lowest = config.parameters["m_min"].low
    octaves = (expected_octaves(lowest, box.box_size, z, config.cosmology) for z in box.snapshots)
    return [sum(counts.values()) for counts in octaves]


def _cells(config: Config) -> int:
    return (config.simulation.cells or 0) ** 3


def snapshot_bytes(config: Config) -> float:
    """Of one N-body run's finished snapshots, in memory or on disk."""
    return sum(
        KEPT_HALO_BYTES * halos + KEPT_CELL_BYTES * _cells(config) for halos in _halos(config)
    )


def nbody_bytes(config: Config) -> float:
    """For a rank that runs an N-body simulation, or a tile of one."""
    if not (box := config.box):
        return 0
    if box.tiles > 1:
        return tile_peak_bytes(box, config.cosmology)
    count, drawn = box.particles**3, _halos(config)[0] * (box.sources == "hybrid")
    each = PARTICLE_BYTES + SNAPSHOT_BYTES * (len(box.snapshots) > 1)
    return each * count + max(DRAWN_HALO_BYTES * drawn - MESH_BYTES * count, 0)


def model_bytes(config: Config) -> float:
    """For a rank that simulates one model and measures it, beside any shared snapshots."""
    stated = getattr(config.simulation, "memory_gb", None) or 0
    if not config.has_cubes:
        return stated * 1e9
    reach = checked_k1_edges(config.grid, config.statistics.k1_edges)[-1] / config.grid.fundamental
    observers = 1 + len(config.observations) * len(config.redshifts)
    observed = config.observed_bins.grid.shape[0] ** 3
    cells = CELL_BYTES * _cells(config) + OBSERVER_BYTES * observers * observed
    return stated * 1e9 + cells + MODE_BYTES * 4.2 * reach**3


def own_run_bytes(config: Config) -> float:
    """For a rank whose models each need an N-body run of their own."""
    earlier = snapshot_bytes(config) * (len(config.redshifts) > 1)
    return max(nbody_bytes(config) + earlier, snapshot_bytes(config) + model_bytes(config))


def disk_needed(config: Config, record_bytes: float | None = None) -> float:
    """The peak bytes, when the shards and campaign.h5 both exist."""
    if record_bytes is None:
        statistics = 4e3 * config.has_cubes * (1 + len(config.observations))
        cube = 4 * _cells(config) * config.simulation.save_cubes
        record_bytes = len(config.redshifts) * (statistics + cube)
    shared = snapshot_bytes(config) * config.shares_realisation
    return 2 * config.design.models * record_bytes + shared


def _require_memory(working: float, ranks_on_node: int) -> None:
    needed, present = ranks_on_node * PROCESS_BYTES + working, job_memory()
    if needed > present:
        raise InputError(
            f"This campaign needs about {needed / 1e9:.3g} GB on a node with {ranks_on_node} "
            f"rank(s), but this job has {present / 1e9:.3g} GB.\n"
            "Use fewer particles, cells or ranks a node, or start m_min higher."
        )


def check_one_model(config: Config) -> None:
    """For a process that simulates one model of our own."""
    if config.box:
        _require_memory(snapshot_bytes(config) + model_bytes(config), 1)


def check_unseen(config: Config, ranks_on_node: int, way_out: str = "") -> None:
    """For realisations on new seeds, which run on every rank at once."""
    if config.is_tiled:
        raise InputError(f"A tiled run is made for one seed only, and this needs others. {way_out}")
    _require_memory(ranks_on_node * own_run_bytes(config), ranks_on_node)


def check_fit(config: Config, ranks_on_node: int) -> None:
    """For whatever `infer` would simulate."""
    if config.needs_noisy_mock:
        check_unseen(config, ranks_on_node, 'Set mock = "mean" in [inference].')
    if config.needs_ensemble:
        check_unseen(config.for_ensemble, ranks_on_node, "Set stand_in in [ensemble].")


def check_resources(config: Config, folder: CampaignFolder, ranks_on_node: int) -> None:
    """For simulating any models that the folder lacks."""
    if len(stored_outcomes(folder)[0]) >= config.design.models + len(folder.added_models()):
        return
    if not (config.shares_realisation and config.box):
        check_unseen(config, ranks_on_node)
    else:
        runners = ranks_on_node if config.is_tiled else 1
        nbody = 0 if folder.realisation.exists() else runners * nbody_bytes(config)
        models = snapshot_bytes(config) + ranks_on_node * model_bytes(config)
        _require_memory(max(nbody, models), ranks_on_node)
    written = [*folder.shards.paths(), *folder.path.glob("realisation*.h5")]
    needed = disk_needed(config) - sum(path.stat().st_size for path in written)
    if needed > (present := shutil.disk_usage(folder.path).free):
        raise InputError(
            f"This campaign needs about {needed / 1e9:.3g} GB in {folder.path}, which has "
            f"{present / 1e9:.3g} GB free.\nUse fewer models, save_cubes = false, or another disk."
        )
