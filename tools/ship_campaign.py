"""Packs a fitted campaign for `eorhpc/shipped`: python tools/ship_campaign.py FOLDER NAME

Only what a fit and a report read goes in, rounded so that it compresses. The examples are the
models that `eorhpc paper` simulated.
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
from eorhpc.campaign.train import is_trained
from eorhpc.files import hdf5_datasets, replacing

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
    "kernels.*": 22,
    "correction.*": 22,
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
    examples = sorted(folder.paper.glob("Set-*.npz"))
    if not (examples and is_trained(folder, folder.config())) or folder.added.exists():
        sys.exit(f"Run `eorhpc run` and `eorhpc paper` on {folder.path}, and add no models.")
    readers = {".npz": rounded_npz, ".h5": rounded_hdf5, ".json": Path.read_bytes}
    stages = sorted([*folder.training.path.glob("*"), *folder.ensemble.rglob("*")])
    sources = {p: p for p in [folder.settings, folder.campaign, *stages] if p.suffix in readers}
    sources |= {folder.shipped_examples / path.name: path for path in examples}
    with replacing(archive) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_LZMA) as files:
        for place, source in sources.items():
            name = place.relative_to(folder.path).as_posix()
            files.writestr(name, readers[source.suffix](source))
    print(f"{archive}: {archive.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main(CampaignFolder(Path(sys.argv[1])), Path(eorhpc.shipped.__path__[0], f"{sys.argv[2]}.zip"))
