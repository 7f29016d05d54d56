"""The first stage: every model of the design, spread over ranks into campaign.h5."""

import traceback
from collections import Counter
from typing import NamedTuple

from eorhpc.campaign.config import Config
from eorhpc.campaign.design import Models, design_models
from eorhpc.campaign.example import require_signal
from eorhpc.campaign.folder import CampaignFolder
from eorhpc.campaign.ledger import Failure, Ledger
from eorhpc.campaign.observer import Bands, observers
from eorhpc.campaign.realisations import shared_snapshots
from eorhpc.campaign.record import simulate_model
from eorhpc.campaign.resources import check_fit, check_resources
from eorhpc.campaign.simulator import Simulator, UserSimulator, open_simulator
from eorhpc.campaign.store import stored_layout, unpack_campaign, write_campaign
from eorhpc.errors import InputError
from eorhpc.parallel.folder import in_turn
from eorhpc.parallel.isolated import Died, Raised
from eorhpc.parallel.shards import layout_of, records_of
from eorhpc.parallel.tasks import share_out
from eorhpc.parallel.world import World

#: A rank that sees this many failures before any model has succeeded stops the job.
HOPELESS = 20


class Part(NamedTuple):
    """One job of an array, counted from 1."""

    number: int
    of: int


#: Holds no model, so it only runs the shared N-body simulation.
PREPARATION = Part(0, 1)


def simulate(
    world: World,
    config: Config,
    folder: CampaignFolder,
    will_fit: bool = False,
    retry: bool = False,
    part: Part | None = None,
) -> Config:
    """Return the config as the folder keeps it.

    If a mock `will_fit` next, one with no signal is refused before any model is simulated.
    """
    world.on_root(lambda: folder.admit(config))
    telescopes = list(observers(config, world.threads).values())[1:]  # refuses empty bins
    with in_turn(world, folder.path):
        world.on_root(lambda: check_resources(config, folder, world.node_size))
        if will_fit:
            world.on_root(lambda: check_fit(config, world.node_size))
        config = world.on_root(lambda: folder.adopt(config))
        ledger = world.on_root(lambda: Ledger.read(folder, config, verify=True))
        is_needed = part == PREPARATION or len(ledger.to_run(retry))
        shared = shared_snapshots(world, config, folder) if is_needed else []
    if config.box and config.box.ionization == "photon-conserving":
        world.say("Note: photon-conserving ionization has no horizon, so r_mfp has no effect.")
    tasks = ledger.to_run(retry)
    if part:
        tasks = tasks[tasks % part.of == part.number - 1]
    else:
        world.on_root(lambda: folder.shards.compact(len(ledger.is_done)))
    with open_simulator(config, world.threads, shared) as simulator:
        if will_fit and shared and not config.data.is_given:
            last = len(shared) - 1  # the most neutral
            truth = world.on_root(lambda: simulator(config.truth, config.simulation.seed, last))
            require_signal(truth["neutral_fraction"])
        if len(tasks) or not (part or ledger.is_assembled):
            models = world.on_root(lambda: design_models(config, folder.added_models()))
        if len(tasks):
            done = 0 if part else len(ledger.is_done) - len(tasks)
            _run_models(world, simulator, folder, models, tasks.tolist(), telescopes, done)
    if part:
        world.say("This part is done. Once all are, `eorhpc simulate` writes campaign.h5.")
        return config
    if len(tasks) or not ledger.is_assembled:
        ledger = world.on_root(lambda: _settle(folder, config))
        write_campaign(world, folder, config, models, ledger.failures, telescopes)
    for shards in (folder.shards, folder.failures):
        world.on_root(shards.remove)
    world.say(f"{folder.campaign} holds {ledger.is_done.sum()} models.")
    if ledger.failures:
        advice = f"{len(ledger.failures)} more failed, and are left out. --retry runs them again."
        world.say("\n".join([advice, *ledger.reasons()]))
    return config


def _run_models(
    world: World,
    simulator: Simulator,
    folder: CampaignFolder,
    models: Models,
    tasks: list[int],
    telescopes: list[Bands],
    done: int,
) -> None:
    if isinstance(simulator, UserSimulator):
        simulator.check()
    count, outcomes, killed = len(models.seeds), Counter[str](), []
    with folder.shards.writer(count) as results, folder.failures.writer(count) as failures:

        def attempt(task: int, alone: bool = world.size == 1) -> None:
            model = models.parameters[task], int(models.seeds[task])
            try:
                record = simulate_model(simulator, *model, telescopes, world.threads)
            except Died as death:
                if death.was_killed and not alone:
                    return killed.append(task)
                failure = Failure("crashed", str(death))
            except Raised as error:
                failure = Failure("failed", str(error))
            except (ArithmeticError, ValueError):  # any other is the machine's fault, or ours
                failure = Failure("failed", traceback.format_exc(-4).strip())
            else:
                outcomes["done"] += 1
                return results.add(task, record)
            failures.add(task, failure.record())
            outcomes["failed"] += 1
            is_hopeless = outcomes == {"failed": HOPELESS} and not folder.shards.paths()
            if is_hopeless and not folder.campaign.exists():
                raise _none_succeeded(failure)

        share_out(world, attempt, tasks, "Models", done)
        results.save()
        # Memory may have run out only because other ranks were using it.
        suspects = [task for theirs in world.gather(killed) for task in theirs]
        for task in suspects if world.is_root else ():
            attempt(task, alone=True)
    world.barrier()


def _none_succeeded(failure: Failure) -> InputError:
    return InputError(
        f"No model has succeeded. The last failed so:\n{failure.reason}\n"
        "Mend the simulator, and run again."
    )


def _settle(folder: CampaignFolder, config: Config) -> Ledger:
    """Bring every finished model into shards of one layout, ready to assemble."""
    unpack_campaign(folder)
    layouts, counts = {}, Counter[tuple]()
    for path in folder.shards.paths():
        shard = folder.shards.read(path)
        layouts[path] = layout_of({name: rows[0] for name, rows in shard.items() if name != "task"})
        counts[layouts[path]] += len(shard["task"])
    # Stored models are never given up, however many newer ones differ from them.
    usual = stored_layout(folder) or max(sorted(counts), key=counts.__getitem__, default=())
    for path, layout in layouts.items():
        if layout != usual:
            odd, lacking = set(layout) - set(usual), set(usual) - set(layout)
            reason = f"Its outputs have the shapes {dict(odd)}, and the others' {dict(lacking)}."
            tasks = records_of(folder.shards.read(path))
            folder.failures.write(dict.fromkeys(tasks, Failure("failed", reason).record()))
            path.unlink()
    ledger = Ledger.read(folder, config)
    if len(lost := ledger.left()):
        raise InputError(f"The shards of {len(lost)} models have gone. Run the same command again.")
    if not counts:
        raise _none_succeeded(list(ledger.failures.values())[-1])
    return ledger
