import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from eorhpc.kernels import INSTRUCTION_SETS

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

CHECKOUT = Path(__file__).parents[1]
REFERENCE = CHECKOUT.parent / "shared" / "reference"
PROGRAMS = Path(sys.executable).parent


@pytest.fixture(scope="session")
def reference():
    """The folder of other codes' outputs, which is not part of the repository."""
    if not REFERENCE.is_dir():
        pytest.skip("no reference data beside the checkout")
    return REFERENCE


@pytest.fixture(params=INSTRUCTION_SETS)
def instruction_set(request, monkeypatch):
    """Runs a test with each build of the kernels that this processor supports."""
    monkeypatch.setenv("EORHPC_INSTRUCTIONS", request.param)


@pytest.fixture(scope="session")
def tutorials(tmp_path_factory):
    """A folder in which the tutorials' commands have been run, as they are written."""
    folder, path = tmp_path_factory.mktemp("tutorials"), f"{PROGRAMS}:{os.environ['PATH']}"
    for page in CHECKOUT.glob("docs/tutorial-*.md"):
        script = "".join(re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
        shell = ["bash", "-e", "-o", "pipefail", "-c", script]
        subprocess.run(shell, cwd=folder, env=os.environ | {"PATH": path}, check=True, timeout=400)
    return folder


@pytest.fixture(scope="session")
def command_line():
    """Builds the command for a program of this environment, under mpirun if `ranks` is given."""

    def build(program, *arguments, ranks=None):
        launcher = [PROGRAMS / "mpirun", "-n", ranks] if ranks else []
        return [str(word) for word in (*launcher, PROGRAMS / program, *arguments)]

    return build


@pytest.fixture(scope="session")
def launch(command_line):
    """Runs a program to its end and checks its exit code, unless `code` is None."""

    def run(*words, ranks=None, code=0, env=None, cwd=None):
        result = subprocess.run(
            command_line(*words, ranks=ranks),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=400,
            env=os.environ | {"PYTHONPATH": str(CHECKOUT)} | (env or {}),
            cwd=cwd,
        )
        assert code is None or result.returncode == code, result.stdout + result.stderr
        return result

    return run
