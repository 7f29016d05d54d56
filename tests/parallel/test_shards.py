import numpy as np
import pytest

from eorhpc import InputError
from eorhpc.files import read_arrays, replacing, write_arrays
from eorhpc.inputs import record_inputs
from eorhpc.parallel.folder import claim_folder
from eorhpc.parallel.shards import Shards
from eorhpc.parallel.tasks import run_tasks
from eorhpc.parallel.world import World


def test_only_missing_and_damaged_work_is_done_again(tmp_path):
    shards, done = Shards(tmp_path), []

    def work(task):
        done.append(task)
        return {"square": task**2}

    run_tasks(World(), work, 5, shards)
    damaged = shards.paths()[2]
    damaged.write_bytes(damaged.read_bytes()[:-40])
    run_tasks(World(), work, 7, shards)
    assert done == [0, 1, 2, 3, 4, 2, 5, 6]
    np.testing.assert_array_equal(shards.load()["square"], np.arange(7) ** 2)


def test_many_trivial_tasks_make_few_files(tmp_path):
    run_tasks(World(), lambda task: {"x": task}, 20_000, Shards(tmp_path))
    assert len(Shards(tmp_path).paths()) < 120


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "file").write_text("old")
    with pytest.raises(OSError, match="full"), replacing(path) as partial:
        partial.write_text("half")
        raise OSError("full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_newer_foreign_and_pickled_files_are_refused(tmp_path):
    write_arrays(path := tmp_path / "file.npz", {"x": 1}, "eorhpc thing", 2)
    with pytest.raises(InputError, match="Upgrade"):
        read_arrays(path, "eorhpc thing", 1)
    with pytest.raises(InputError, match="not an eorhpc other"):
        read_arrays(path, "eorhpc other", 2)
    np.savez(path, x=np.array([{}]))
    with pytest.raises(InputError, match="Cannot read"):
        read_arrays(path, "eorhpc thing", 1)


def test_a_folder_takes_one_job_at_a_time(tmp_path):
    with claim_folder(World(), tmp_path), pytest.raises(InputError, match="Another job"):
        claim_folder(World(), tmp_path).__enter__()
    with claim_folder(World(), tmp_path):
        pass


def test_changed_inputs_are_refused_by_name(tmp_path):
    record_inputs(tmp_path / "inputs.json", {"box": {"cells": 8, "edges": (1, 2)}})
    record_inputs(tmp_path / "inputs.json", {"box": {"cells": 8, "edges": (1, 2)}})
    with pytest.raises(InputError, match=r"box\.cells was 8 and is now 9\."):
        record_inputs(tmp_path / "inputs.json", {"box": {"cells": 9, "edges": (1, 2)}})
