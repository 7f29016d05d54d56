import re
import shlex
import tomllib

import pytest

from eorhpc.campaign.config import Config
from eorhpc.campaign.config_file import preset_text
from eorhpc.cli import _app
from tests.campaign.configs import datasets
from tests.conftest import CHECKOUT

PAGES = [*CHECKOUT.glob("*.md"), *sorted(CHECKOUT.glob("docs/*.md")), CHECKOUT / "jobs/README.md"]
SIMULATORS = CHECKOUT / "docs/simulators.md"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def each_page_with(language):
    pages = [page for page in PAGES if blocks(page, language) and page != SIMULATORS]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.mark.xdist_group("tutorials")
@each_page_with("python")
def test_a_pages_python_examples_run(page, tutorials, monkeypatch):
    monkeypatch.chdir(tutorials)
    exec("\n".join(blocks(page, "python")), {})


@each_page_with("toml")
def test_a_pages_settings_are_valid(page):
    for block in blocks(page, "toml"):
        preset = "paper" if "stand_in" in block else "history"
        Config.from_table(tomllib.loads(preset_text(preset)) | tomllib.loads(block), page.name)


@each_page_with("(?:ba)?sh")
def test_a_pages_commands_parse(page):
    lines = "".join(blocks(page, "(?:ba)?sh")).replace("\\\n", " ")
    for command in re.findall(r"(?m)(?:^| )eorhpc ([^#|>\n]*)", lines):
        words = shlex.split(command)
        _app(words).parse_args(words, print_error=False, exit_on_error=False)


def test_the_example_of_a_users_simulator_runs(launch, tmp_path):
    for language, name in (("python", "model.py"), ("toml", "model.toml")):
        (tmp_path / name).write_text(blocks(SIMULATORS, language)[0])
    launch("eorhpc", "simulate", tmp_path / "model.toml", "--out", tmp_path)
    assert datasets(tmp_path / "campaign.h5")["summaries/values"].shape == (200, 8)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8").lower())
            assert heading in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], target
