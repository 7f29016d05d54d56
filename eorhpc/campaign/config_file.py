"""Reads a config from a TOML file or a preset."""

import re
import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any

from eorhpc.campaign.config import Config
from eorhpc.campaign.sections import Observation
from eorhpc.errors import InputError
from eorhpc.inference.prior import Range
from eorhpc.inputs import read_inputs

PRESETS = files("eorhpc.campaign") / "presets"
HABITS = {
    "[“”‘’„]": 'Use straight quotes, ", not curly ones.',
    r"\\": "Write a path with /, or between single quotes.",
    r"=\s*[+-]?\d+,\d": "Use a decimal point, and no commas between thousands.",
    "[\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{MINUS SIGN}\N{EN DASH}]": "It holds a typographic "
    "space or dash. Type it again.",
}


def preset_names() -> list[str]:
    return sorted(preset.name.removesuffix(".toml") for preset in PRESETS.iterdir())


def preset_text(name: str) -> str:
    if name not in preset_names():
        raise InputError(
            f"There is no preset {name!r}. The presets are {', '.join(preset_names())}."
        )
    return (PRESETS / f"{name}.toml").read_text(encoding="utf-8")


def load_config(source: str | Path, models: int | None = None) -> Config:
    """Read a TOML file, a preset's name or a campaign's config.json.

    `models` overrides the size of the design.
    """
    if Path(source).suffix == ".json":
        config = Config.from_table(read_inputs(Path(source)), str(source))
    else:
        config = _from_toml(str(source), Path(source))
    return config if models is None else config.with_models(models)


def _from_toml(source: str, path: Path) -> Config:
    if source not in preset_names() and not path.exists():
        raise InputError(f"{source} is neither a file nor a preset ({', '.join(preset_names())}).")
    try:
        is_preset = source in preset_names() and not path.is_file()
        table = tomllib.loads(preset_text(source) if is_preset else path.read_text("utf-8-sig"))
    except (OSError, UnicodeError) as error:
        raise InputError(f"{source} is not readable as UTF-8 TOML: {error}") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{source} is not TOML: {error}{_faulty_line(path, error)}") from None
    config = Config.from_table(table, source)
    changes: dict[str, Any] = {
        "observations": {n: _located(o, path.parent) for n, o in config.observations.items()}
    }
    # A narrower range keeps the design's scale unless it names another.
    priors = {
        name: prior.model_copy(update={"scale": config.design_prior.ranges[name].scale})
        for name, prior in config.inference.priors.items()
        if isinstance(prior, Range) and "scale" not in prior.model_fields_set
    }
    config = config.with_inference(priors=config.inference.priors | priors)
    if not config.box:
        home = (path.parent / config.simulation.model_dump()["folder"]).resolve()
        changes["simulation"] = config.simulation.model_copy(update={"folder": home})
    limits = [
        str((path.parent / name).resolve()) if (path.parent / name).exists() else name
        for name in config.data.limits
    ]
    changes["data"] = config.data.model_copy(update={"limits": tuple(limits)})
    return config.model_copy(update=changes)


def _faulty_line(path: Path, error: Exception) -> str:
    """The line that `error` points at, and any habit of editors or keyboards that spoils it."""
    if not (place := re.search(r"line (\d+)", str(error))):
        return ""
    line = path.read_text("utf-8-sig").split("\n")[int(place[1]) - 1]
    hints = [hint for pattern, hint in HABITS.items() if re.search(pattern, line.split("#")[0])]
    return " ".join([f"\n`{line.strip()}`", *hints])


def _located(observation: Observation, folder: Path) -> Observation:
    """With its table of stations found beside the config, and checked."""
    if observation.stations is None:
        return observation
    found = observation.model_copy(update={"stations": (folder / observation.stations).resolve()})
    found.baselines()
    return found.model_copy(update={"stations_id": found.stations_hash()})
