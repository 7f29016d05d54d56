"""Packs a fitted campaign for `eorhpc/shipped`: python tools/ship_campaign.py FOLDER NAME

Only what a fit and a report read goes in, rounded so that it compresses.
"""

import io
import shutil
import sys
import tempfile
import zipfile
from fnmatch import fnmatch
from pathlib import Path

import h5py
import numpy as np

import eorhpc.shipped
from eorhpc.campaign.folder import CampaignFolder
from eorhpc.files import hdf5_datasets

#: The binary digits kept in arrays of these names. The first match counts, and others stay whole.
DIGITS = {
    "*_error": 6,
    "scatter.misses": 6,
    "scatter.outputs": 7,
    "slice": 6,
    "*/signal": 10,
    "*/noise": 7,
    "*delta3": 12,
    "cylindrical_power": 10,
    "correction.coefficients": 15,
}


def rounded(name: str, values: np.ndarray) -> np.ndarray:
    digits = next((n for pattern, n in DIGITS.items() if fnmatch(name, pattern)), None)
    if digits is None:
        return values
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.rint(fractions * 2**digits), exponents - digits)


def rounded_npz(path: Path) -> bytes:
    packed = io.BytesIO()
    with np.load(path) as arrays:
        np.savez(packed, **{name: rounded(name, arrays[name]) for name in arrays})
    return packed.getvalue()


def rounded_hdf5(path: Path) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        with h5py.File(copy := shutil.copy(path, scratch), "r+") as file:
            for name, dataset in hdf5_datasets(file).items():
                dataset[...] = rounded(name, dataset[()])
        return Path(copy).read_bytes()


def main(folder: CampaignFolder, archive: Path) -> None:
    readers = {".npz": rounded_npz, ".h5": rounded_hdf5, ".json": Path.read_bytes}
    paths = [folder.settings, folder.campaign]
    paths += [
        p for top in (folder.training.path, folder.ensemble) for p in sorted(top.rglob("*.*"))
    ]
    sources = {path: path for path in paths} | {folder.shipped_example: folder.example}
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_LZMA) as files:
        for place, source in sources.items():
            name = place.relative_to(folder.path).as_posix()
            files.writestr(name, readers[source.suffix](source))
    print(f"{archive}: {archive.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main(CampaignFolder(Path(sys.argv[1])), Path(eorhpc.shipped.__path__[0], f"{sys.argv[2]}.zip"))
