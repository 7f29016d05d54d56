"""A campaign small enough to simulate in a second."""

import json

import h5py
import numpy as np

TINY = """
[simulation]
box_size = 40.0
redshift = 8.0
particles = 32
cells = 16
save_cubes = true

[parameters]
m_min = { low = 1e9, high = 2e10, scale = "log" }
n_ion = [10, 300]
r_mfp = [3, 15]

[design]
models = 24
"""


def write_config(folder, *replacements):
    """Save TINY with each (old, new) pair of texts replaced."""
    text = TINY
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    (folder / "run.toml").write_text(text)
    return folder / "run.toml"


def datasets(path):
    found = {}
    with h5py.File(path) as file:
        file.visititems(
            lambda name, item: found.update({name: item[()]} if hasattr(item, "shape") else {})
        )
    return found


def assert_same_numbers(path, other):
    np.testing.assert_equal(datasets(path), datasets(other))


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())
