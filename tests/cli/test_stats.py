import csv
import gzip
import json
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from astropy.io import fits
from scipy.special import eval_legendre

import eorhpc
from eorhpc.campaign.config import IDEAL
from eorhpc.campaign.config_file import load_config
from eorhpc.campaign.folder import CampaignFolder
from eorhpc.campaign.measured import Measured
from eorhpc.campaign.observer import Bands
from eorhpc.cli.stats import Estimators, Reading, stats
from eorhpc.inputs import write_inputs
from eorhpc.parallel.world import World
from eorhpc.report import stats_plots
from eorhpc.statistics.modes import transform
from eorhpc.statistics.output import read_statistics
from tests.campaign.configs import write_config
from tests.statistics.fields import skewed_cube

CUBE, SIDES = skewed_cube((12, 14, 16)).astype(np.float32), (30.0, 35.0, 40.0)
GIVEN = {"box_size": "30,35,40"}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*paths, out="out.h5", plots=False, csv=False, **options):
    reading, estimators = (
        kind(**{name: value for name, value in options.items() if name in kind.__annotations__})
        for kind in (Reading, Estimators)
    )
    extras = {"plots": plots, "csv": csv, "reading": reading, "estimators": estimators}
    stats(*map(Path, paths), out=Path(out), world=World(), **extras)
    return read_statistics(Path(out))[0]


def write_hdf5(path, datasets, attributes):
    with h5py.File(path, "w") as file:
        file.update(datasets)
        for name, table in attributes.items():
            (file[name] if name in file else file.create_group(name)).attrs.update(table)


def write_cbin(path, cube=CUBE, order="C", sizes=None):
    Path(path).write_bytes(np.int32(sizes or cube.shape).tobytes() + cube.tobytes(order))


def write_fits(path, cube=CUBE, **cards):
    fits.PrimaryHDU(cube, fits.Header(cards)).writeto(path)


def write_zipped_fits(path):
    write_fits("plain.fits")
    Path(path).write_bytes(gzip.compress(Path("plain.fits").read_bytes()))


def write_fortran(path, order="<"):
    marker = np.array(CUBE.nbytes, f"{order}u4").tobytes()
    Path(path).write_bytes(marker + CUBE.astype(f"{order}f4").tobytes("F") + marker)


def write_linked(path):
    write_hdf5("target.h5", {"g/cells": CUBE}, {"g": {"box_size": SIDES}})
    write_hdf5(path, {"t": h5py.ExternalLink("target.h5", "g/cells")}, {})


def write_lightcone(path, last_slice=0):
    """As 21cmFAST 4 does."""
    fields = {"lightcones/brightness_temp": CUBE[:, :12], "lightcones/density": CUBE[:, :12] ** 2}
    attributes = {
        "/": {"last_completed_lcidx": last_slice},
        "InputParameters/simulation_options": {"BOX_LEN": 30},
        "InputParameters/cosmo_params": {"hlittle": 0.5},
    }
    write_hdf5(path, fields | {"global_quantities/density": np.ones(4)}, attributes)


FITS_AXES = {
    f"{card}{axis}": value
    for axis in (1, 2, 3)
    for card, value in (("CDELT", 2500 * (-1) ** axis), ("CUNIT", "kpc"))
}
OTHER = {"other": CUBE[::-1] ** 2}
RECORD = {"shape": "12,14,16", "order": "F", "offset": 4}
FORMATS = {
    "c.npy": (lambda p: np.save(p, CUBE), GIVEN),
    "f.npy": (lambda p: np.save(p, np.asfortranarray(CUBE, ">f8")), GIVEN),
    "h.npy": (
        lambda p: np.save(p, CUBE),
        {"box_size": "15,17.5,20", "box_unit": "Mpc/h", "hubble": 0.5},
    ),
    "a.npz": (lambda p: np.savez_compressed(p, t=CUBE, box_size=SIDES, **OTHER), {"dataset": "t"}),
    "a.h5": (
        lambda p: write_hdf5(
            p,
            {"g/t": CUBE, **OTHER},
            {"g": {"box_size": (21, 24.5, 28), "box_size_units": "h^-1 cMpc"}, "/": {"h": 0.7}},
        ),
        {"dataset": "t"},
    ),
    "21cmfast-3.h5": (
        lambda p: write_hdf5(
            p, {"lightcones/brightness_temp": CUBE, **OTHER}, {"user_params": {"BOX_LEN": 30}}
        ),
        {},
    ),
    "kelvin.fits": (lambda p: write_fits(p, CUBE[None] / 1e3, BUNIT="K", **FITS_AXES), {}),
    "capitals.fits": (lambda p: write_fits(p, BUNIT="MK"), GIVEN),
    "word.fits": (lambda p: write_fits(p, CUBE / 1e3, BUNIT="KELVIN"), GIVEN),
    "entries.h5": (lambda p: write_hdf5(p, {"t": CUBE, "box_size": SIDES, "unit": "mK"}, {}), {}),
    "link.h5": (write_linked, {"dataset": "t"}),
    "little.f90": (write_fortran, GIVEN | RECORD | {"dtype": "<f4"}),
    "big.f90": (lambda p: write_fortran(p, ">"), GIVEN | RECORD | {"dtype": ">f4"}),
    "a.fits.gz": (write_zipped_fits, GIVEN),
    "a.cbin": (write_cbin, GIVEN),
    "f.cbin": (lambda p: write_cbin(p, CUBE.astype(float), "F"), GIVEN | {"order": "F"}),
    "a.raw": (
        lambda p: Path(p).write_bytes(b"head" + CUBE.astype(">f8").tobytes("F")),
        GIVEN | {"shape": "12,14,16", "dtype": ">f8", "order": "F", "offset": 4},
    ),
}


@pytest.mark.parametrize("name", FORMATS)
def test_one_cube_gives_the_same_statistics_through_every_format(name):
    write, options = FORMATS[name]
    write(name)
    found, shapes = run(name, **options), eorhpc.bispectrum(CUBE, SIDES)
    np.testing.assert_allclose(found["power"][0], eorhpc.power_spectrum(CUBE, SIDES).power, 1e-6)
    np.testing.assert_array_equal(found["n_triangles"], shapes.n_triangles)
    assert np.nanmax(np.abs(found["delta3"][0] - shapes.delta3) / shapes.delta3_error) < 1e-4


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("kept", [0, 0.01, 0.6])
def test_a_truncated_file_is_refused_by_name(name, kept):
    write, options = FORMATS[name]
    write(name)
    content = Path(name).read_bytes()
    Path(name).write_bytes(content[: int(kept * len(content))])
    with pytest.raises(eorhpc.InputError, match=f"{name}.*truncated"):
        run(name, **options)
    assert not list(Path().glob("out*"))


def absurd_npy(path):
    with Path(path).open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (10**6,) * 3}
        np.lib.format.write_array_header_1_0(file, header)


def absurd_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("t", (10**5,) * 3, "f4", chunks=(8, 8, 8))[0, 0, 0] = 1


def half_written_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("t", CUBE.shape, "f4", chunks=(5, 14, 16))[:10] = CUBE[:10]


def absurd_fits(path):
    write_fits(path)
    Path(path).write_bytes(Path(path).read_bytes().replace(b"         16", b"99999999999", 1))


@pytest.mark.parametrize(
    ("write", "options", "message"),
    [
        (absurd_npy, GIVEN, "1000000"),
        (absurd_hdf5, GIVEN, "claims"),
        (absurd_fits, GIVEN, "truncated"),
        (half_written_hdf5, GIVEN, "not all were written"),
        (lambda p: write_lightcone(p, last_slice=5), {}, "first 5 slices"),
        (write_lightcone, {"box_unit": "Mpc/h"}, "--box-unit gives"),
        (
            lambda p: write_hdf5(p, {"t": CUBE}, {"/": {"box_size": 9, "units": "Mpc/h"}}),
            {},
            "--box-unit",
        ),
        (lambda p: write_hdf5(p, {"t": CUBE}, {"/": {"box_size": 3e26}}), {}, "not plausible"),
        (lambda p: write_hdf5(p, {"t": CUBE}, {"/": {"redshift": [7, 8]}}), GIVEN, "--redshift"),
        (lambda p: np.save(p, CUBE.astype(float) * 1e200), GIVEN, "byte order"),
        (lambda p: write_cbin(p, sizes=[2**31 - 1] * 3), GIVEN, "2147483647"),
        (lambda p: np.save(p, np.where(CUBE > 5, np.nan, CUBE)), GIVEN, "NaN"),
        (lambda p: np.save(p, np.empty((2, 2, 2), object)), GIVEN, "real numbers"),
        (lambda p: np.save(p, CUBE[0]), GIVEN, "three axes"),
        (lambda p: np.save(p, CUBE), {}, "--box-size"),
        (lambda p: np.save(p, CUBE), GIVEN | {"box_unit": "Mpc/h"}, "--hubble"),
        (lambda p: np.save(p, CUBE - CUBE.mean()), GIVEN | {"over_mean": True}, "mean is zero"),
        (lambda p: write_hdf5(p, {"t": CUBE, **OTHER}, {}), GIVEN, "--dataset one of other, t"),
        (lambda p: write_hdf5(p, {"t": CUBE}, {"Header": {"BoxSize": 9}}), {}, "--box-unit"),
        (lambda p: write_hdf5(p, {"t": CUBE}, {"t": {"box_size": 9}}), GIVEN, "its box is"),
        (lambda p: CUBE.tofile(p), GIVEN | {"shape": "12"}, "--dtype"),
        (lambda p: None, GIVEN, "No such file"),
    ],
)
def test_a_bad_file_is_refused_by_name(write, options, message):
    write("bad.npy")
    with pytest.raises(eorhpc.InputError, match=f"bad.npy.*{message}"):
        run("bad.npy", **options)


def test_unlike_cubes_and_other_data_under_the_output_name_are_refused():
    np.save("a.npy", CUBE)
    np.save("b.npy", CUBE[:8])
    with pytest.raises(eorhpc.InputError, match="separate runs"):
        run("a.npy", "b.npy", **GIVEN)
    with pytest.raises(eorhpc.InputError, match="exists"):
        run("a.npy", out="b.npy", **GIVEN)


def test_a_21cmfast_lightcone_gives_its_other_fields_their_units_and_h():
    write_lightcone("a.h5")
    found = run("a.h5", dataset="density", box_size="15,15,20", box_unit="Mpc/h")
    expected = eorhpc.power_spectrum(CUBE[:, :12] ** 2, (30, 30, 40))
    np.testing.assert_allclose(found["power"][0], expected.power, 1e-6)
    assert read_statistics(Path("out.h5"))[1]["power"] == "Mpc^3"


def test_redshifts_are_crossed_only_on_request_and_label_the_curves():
    for z in (7, 8):
        np.savez(f"{z}.npz", t=CUBE, box_size=SIDES, redshift=z)
    with pytest.raises(eorhpc.InputError, match=r"7\.npz at z = 7, 8\.npz at z = 8"):
        run("7.npz", "8.npz", cross=2)
    run("7.npz", "8.npz", cross=2, redshift=7.5, out="z7.5", csv=True)
    assert Path("z7.5-power.csv").exists()
    (label,) = stats_plots.power(*read_statistics(Path("z7.5"))).legends[0].texts
    assert label.get_text() == "7.npz × 8.npz, z = 7.5"


@pytest.mark.parametrize(
    ("options", "message"),
    [({"taper_axes": "2"}, "needs a window"), ({"taper": "gaussian,0"}, "not a window")],
)
def test_a_taper_that_is_missing_or_empty_is_refused(options, message):
    np.save("a.npy", CUBE)
    with pytest.raises(eorhpc.InputError, match=message):
        run("a.npy", **GIVEN, **options)


def test_the_reference_21cmfast_file_gives_its_spectrum(reference):
    expected = json.loads((reference / "21cmfast/power.json").read_text())
    found = run(reference / "21cmfast/coeval.h5", k_edges=",".join(map(str, expected["k_edges"])))
    np.testing.assert_array_equal(found["n_modes"], expected["n_modes"])
    np.testing.assert_allclose(found["power"][0], expected["power"], rtol=1e-5)
    assert found["redshifts"] == [8]


def test_the_reference_reionyuga_map_gives_its_multipoles(reference):
    k, *expected, count = np.loadtxt(reference / "reionyuga/pk.ionz0.721_8.000").T
    options = {"box_size": "17.92", "over_mean": True, "multipoles": True}
    found = run(reference / "reionyuga/HI_map_8.000", **options)
    np.testing.assert_array_equal(found["n_modes"], count)
    np.testing.assert_allclose(found["k"], k, rtol=1e-6)
    # ReionYuga divides by the bin's own mean of L², where the usual estimator takes 1/(2ℓ + 1).
    modes = np.indices((32,) * 3).reshape(3, -1) - 16
    length = np.linalg.norm(modes, axis=0)
    bins = np.digitize(length * (1 + 1e-9), np.geomspace(1, 16, 11))
    for order, ours, theirs in zip((0, 2, 4), found["multipoles"][0], expected, strict=True):
        squares = eval_legendre(order, modes[2] / np.maximum(length, 1)) ** 2
        norm = (2 * order + 1) * (np.bincount(bins, squares) / np.bincount(bins))[1:-1]
        np.testing.assert_allclose(ours / norm / expected[0], theirs / expected[0], atol=1e-5)


def test_a_campaign_reads_a_cube_measured_in_its_bins():
    config = load_config("smoke")
    cube = skewed_cube((30, 30, 30))
    np.save("a.npy", cube)
    found = run("a.npy", box_size="14", like=Path("smoke"))
    data = Measured.read(Path("out.h5"), config).as_data(Bands(config, IDEAL))
    np.testing.assert_array_equal(data.values, np.append(found["delta2"], found["delta3"]))
    assert data.volume == pytest.approx(1)
    run("a.npy", box_size="14")
    with pytest.raises(eorhpc.InputError, match="same bins"):
        Measured.read(Path("out.h5"), config).as_data(Bands(config, IDEAL))


def test_an_observations_weights_give_what_the_campaign_itself_measures(tmp_path):
    telescope = "models = 24\n[observations.ska]\nmax_station_radius_m = 1000\nwedge = 10"
    config = load_config(write_config(tmp_path, ("models = 24", telescope)))
    write_inputs(CampaignFolder(tmp_path).settings, config.model_dump(mode="json"))
    cube = skewed_cube((16, 16, 16))
    np.save("a.npy", cube)
    expected = Bands(config, "ska")[0].measure(transform(cube, 40))
    for observation, agrees in (("ska", True), (None, False)):
        found = run("a.npy", box_size="40", like=tmp_path, observation=observation)
        vector = np.append(found["delta2"], found["delta3"])
        assert np.allclose(vector, expected, rtol=1e-3, atol=1e-7, equal_nan=True) == agrees


def test_every_estimator_reaches_the_file_the_tables_and_the_plots():
    names, cubes = ["=1+1.npy", "$b_$.npy"], [skewed_cube((16, 16, 16), seed) for seed in range(2)]
    for name, cube in zip(names, cubes, strict=True):
        np.save(name, cube)
    found = run(
        *names, box_size="20", bispectrum="shells", cross=2, multipoles=True, los_axis=1,
        taper="tukey,0.5", taper_axes="1", subvolumes=2, plots=True, csv=True,
    )  # fmt: skip
    arguments, options = (cubes[0], 20), {"cross": cubes[1], "taper": {1: ("tukey", 0.5)}}
    options["los_axis"] = 1
    shells = eorhpc.shell_bispectrum(*arguments, **options)
    exact = eorhpc.bispectrum(*arguments, **options)
    for name, expected in {
        "multipoles": eorhpc.multipoles(*arguments, **options).power,
        "shells/bispectrum": shells.value[*found["shells/index"].T],
        "delta3": exact.delta3,
        "delta3_subvolume_error": exact.normalisation
        * eorhpc.subvolume_error(eorhpc.bispectrum, *arguments, **options),
    }.items():
        np.testing.assert_allclose(found[name][0], expected, rtol=1e-10)
    for kind, column, values in (
        ("power", "p2 [mK^2 Mpc^3]", found["multipoles"][0, 1]),
        ("bispectrum", "delta3 [mK^3]", found["delta3"]),
        ("shells", "bispectrum [mK^3 Mpc^6]", found["shells/bispectrum"]),
    ):
        lines = list(csv.DictReader(Path(f"out-{kind}.csv").read_text("utf-8").splitlines()))
        assert [float(line[column]) for line in lines] == values[np.isfinite(values)].tolist()
        assert lines[0]["file"] == "./=1+1.npy x ./$b_$.npy"
    assert len(list(Path().glob("out-*.png"))) == 3


def test_a_finished_result_is_kept_until_a_cube_changes():
    np.save("a.npy", CUBE)
    before, written = run("a.npy", **GIVEN), Path("out.h5").stat().st_ino
    run("a.npy", **GIVEN)
    assert Path("out.h5").stat().st_ino == written
    np.save("a.npy", 2 * CUBE.astype(float))
    np.testing.assert_allclose(run("a.npy", **GIVEN)["power"], 4 * before["power"])


def assert_identical(first, second):
    one, other = (read_statistics(Path(path))[0] for path in (first, second))
    assert one.keys() == other.keys()
    for name in one:
        np.testing.assert_array_equal(one[name], other[name])


def test_many_cubes_over_ranks_change_no_bit_and_a_bad_one_stops_them_all(launch):
    names = [f"{index}.npy" for index in range(5)]
    for seed, name in enumerate(names):
        np.save(name, skewed_cube((16, 16, 16), seed))
    words = ("eorhpc", "stats", *names, "--box-size", 20, "--out")
    launch(*words, "ranks.h5", ranks=2)
    alone = run(*names, box_size="20")
    assert_identical("out.h5", "ranks.h5")
    assert len(np.unique(alone["power"][:, -1])) == 5
    np.save(names[3], np.full((16, 16, 16), np.inf))
    assert launch(*words, "bad.h5", ranks=2, code=2).stderr.count("3.npy: it holds 4096 NaN") == 1


def test_one_bispectrum_over_ranks_resumes_after_a_kill_and_changes_no_bit(launch, command_line):
    np.save("a.npy", skewed_cube((72, 72, 72)))
    words = (
        "eorhpc",
        "stats",
        "a.npy",
        "--box-size",
        100,
        "--bispectrum",
        "shells",
        "--out",
        "r.h5",
    )
    with subprocess.Popen(command_line(*words, ranks=2), stdout=subprocess.DEVNULL) as job:
        while job.poll() is None and not list(Path().glob("r.h5.unfinished/*/0/products/*.npz")):
            time.sleep(0.005)
        job.terminate()
    assert not Path("r.h5").exists()
    printed = launch(*words, ranks=3).stdout
    assert "a.npy: triangles" in printed and "a.npy: counts" not in printed
    run("a.npy", box_size="100", bispectrum="shells")
    assert_identical("out.h5", "r.h5")
    assert not Path("r.h5.unfinished").exists()
