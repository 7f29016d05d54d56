import socket

import numpy as np
import pytest

from eorhpc import InputError, upper_limits
from eorhpc.parallel.world import World
from eorhpc.visibilities.analysis import prepare_bands
from eorhpc.visibilities.beam import read_beam
from eorhpc.visibilities.fringe import zenith_rate
from eorhpc.visibilities.observation import redundant_groups
from eorhpc.visibilities.reading import read_observation
from eorhpc.visibilities.settings import PspecSettings
from eorhpc.visibilities.sources import Source, offline
from tests.visibilities.telescope import BEAM, CADENCE, FREQUENCIES, QUICK, SITE, observe, write

SIDEREAL_DAY = 0.9972695663


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    attempts = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address: attempts.append(address) or [])
    yield
    assert not attempts


def read(data, **options):
    return read_observation(data, PspecSettings(**options))


def test_redundant_groups_include_conjugated_baselines():
    short = read(observe(noise=0)).groups[0]
    assert short.antennas == [(0, 2), (2, 1), (1, 3)]
    np.testing.assert_allclose(short.vector, [15, 0, 0], atol=1e-6)
    np.testing.assert_allclose(short.data, np.broadcast_to(short.data[:, :1], short.data.shape))


def test_north_south_baselines_that_lean_either_way_are_one_group():
    ((members, backwards),) = redundant_groups(
        np.array([[0.1, 20, 0], [-0.1, 20, 0], [0.1, -20, 0]]), 1
    )
    assert members.tolist() == [0, 1, 2]
    assert backwards.tolist() == [False, False, True]


@pytest.mark.parametrize("form", ["uvh5", "uvfits", "miriad", "conjugated", "split"])
def test_every_form_of_the_same_data_reads_alike(form, tmp_path):
    data = observe(times=6, pols=("xx", "yy"))
    expected, paths = read(data, band=[(151, 155)]), [tmp_path / f"data.{form}"]
    with offline():
        if form == "uvfits":
            data.write_uvfits(str(paths[0]), force_phase=True)
        elif form == "miriad":
            data.write_miriad(str(paths[0]))
        elif form == "split":
            times = np.unique(data.time_array)
            parts = [
                data.select(times=half, polarizations=[pol], inplace=False)
                for half in (times[3:], times[:3])
                for pol in (-5, -6)
            ]
            paths = [write(part, tmp_path / f"{n}.uvh5") for n, part in enumerate(parts)]
        else:
            if form == "conjugated":
                data.conjugate_bls("ant2<ant1")
                data.reorder_blts("baseline")
                data.reorder_freqs(channel_order="-freq")
            paths = [write(data, tmp_path / "data.uvh5")]
    found = read(paths, band=[(151, 155)])
    for ours, theirs in zip(found.groups, expected.groups, strict=True):
        np.testing.assert_allclose(ours.data, theirs.data, atol=2e-3)


def test_only_the_selection_is_loaded(tmp_path, monkeypatch):
    path, sizes, load = write(observe(pols=("xx", "yy")), tmp_path / "a.uvh5"), [], Source.load

    def spy(*arguments):
        loaded = load(*arguments)
        sizes.append(loaded.data_array.shape)
        return loaded

    lst = read(path).lst
    monkeypatch.setattr(Source, "load", spy)
    read(
        path,
        pol="nn",
        band=[(150.9, 152.1)],
        lst=(lst[2] - 1e-3, lst[5] + 1e-3),
        baseline_length=(0, 20),
    )
    assert sizes == [(3 * 4, 5, 1)]


def test_pseudo_stokes_i_follows_the_files_convention():
    data = observe(pols=("xx", "yy"))
    xx, yy, stokes = (read(data, pol=pol).groups[0] for pol in ("xx", "yy", None))
    np.testing.assert_allclose(stokes.data, (xx.data + yy.data) / 2)
    np.testing.assert_allclose(stokes.exposure, 2 * xx.exposure)
    data.pol_convention = "sum"
    np.testing.assert_allclose(read(data).groups[0].data, xx.data + yy.data)


def test_nights_are_matched_in_lst_and_rephased_across_midnight():
    start = 2458000.2 + (23.9 - observe(times=1).lst_array[0] * 12 / np.pi) / 24 * SIDEREAL_DAY
    nights = []
    for shift in (0, SIDEREAL_DAY + 2.3 * CADENCE / 86400):
        night = observe(sky=0, noise=0, start=start + shift)
        seconds = (night.lst_array - 4) % (2 * np.pi) / 7.2921159e-5
        rates = np.array([zenith_rate(b, SITE.lat.rad, FREQUENCIES) for b in night.uvw_array])
        night.data_array[..., 0] = np.exp(2j * np.pi * rates * seconds[:, None])
        nights.append(night)
    observation = read(nights)
    even, odd = observation.groups[0].data
    assert observation.lst.size == 22
    assert observation.lst[0] < 24 < observation.lst[-1]
    np.testing.assert_allclose(even, odd, atol=1e-4)
    assert read(nights, lst=(23.99, 0.1)).lst.size in (6, 7)


@pytest.mark.parametrize("weighting", ["uniform", "trace:0.09"])
def test_flagged_samples_never_reach_a_result(weighting):
    data = observe(autos=True, times=8)
    data.flag_array = np.random.default_rng(0).random(data.data_array.shape) < 0.1
    spoiled = data.copy()
    spoiled.data_array[data.flag_array] = np.resize([np.nan, 1e30], data.flag_array.sum())
    spoiled.nsample_array[data.flag_array] = 1e6
    clean, dirty = (upper_limits(d, weighting=weighting, **QUICK)[0] for d in (data, spoiled))
    np.testing.assert_array_equal(dirty.spectrum.upper_limit, clean.spectrum.upper_limit)
    np.testing.assert_array_equal(dirty.noise.thermal, clean.noise.thermal)


def test_sample_counts_keep_noisy_times_from_spoiling_the_average():
    data = observe(sky=0)
    late = data.time_array > np.median(data.time_array)
    data.data_array[late] *= 30
    unweighted = upper_limits(data, **QUICK)[0].spectrum.error
    data.nsample_array[late] = 1 / 900
    assert np.all(upper_limits(data, **QUICK)[0].spectrum.error < unweighted / 100)


def test_a_white_sky_in_jansky_has_the_power_of_the_textbook_conversion():
    data = observe(noise=0, times=2)
    options = PspecSettings(taper="none", hubble=0.7, omega_m=0.3, **BEAM)
    (band,) = prepare_bands(data, options, World())
    # Parsons et al. 2014, eq. B9, with distances for z = 8.231 integrated here.
    redshift = 1420.405752e6 / FREQUENCIES.mean() - 1
    z = np.linspace(0, redshift, 20001)
    hubble = 70 * np.sqrt(0.3 * (1 + z) ** 3 + 0.7)
    x, y = (
        np.trapezoid(299792.458 / hubble, z),
        299792.458 * (1 + redshift) ** 2 / hubble[-1] / 1420.405752e6,
    )
    millikelvin = 1e-23 * (299792458 / FREQUENCIES) ** 2 / (2 * 1.380649e-23)
    expected = x**2 * y * 250e3 / 0.3 * np.mean(np.abs(data.get_data(0, 2)[0] * millikelvin) ** 2)
    assert band.fit("uniform")[0].power.mean() == pytest.approx(expected, rel=1e-4)


def test_a_gaussian_beam_file_has_its_known_integrals(tmp_path):
    from pyuvdata import GaussianBeam

    with offline():
        beam = GaussianBeam(sigma=0.1, sigma_type="power").to_uvbeam(
            freq_array=np.array([140e6, 170e6]),
            axis1_array=np.radians(np.arange(0, 360, 10.0)),
            axis2_array=np.radians(np.arange(0, 90, 0.25)),
        )
        beam.write_beamfits(str(tmp_path / "beam.fits"))
    found = read_beam(tmp_path / "beam.fits", "pI", FREQUENCIES)
    np.testing.assert_allclose(found.omega_p, 2 * np.pi * 0.01, rtol=0.01)
    np.testing.assert_allclose(found.omega_pp, np.pi * 0.01, rtol=0.01)
    with pytest.raises(InputError, match="far from the band"):
        read_beam(tmp_path / "beam.fits", "pI", FREQUENCIES / 2)


def test_weights_can_come_from_a_file_or_from_other_lsts(tmp_path):
    data = observe(sky=0, times=200)
    ripple = np.exp(2j * np.pi * 0.3 * np.arange(32))
    data.data_array[..., 0] += np.where(data.uvw_array[:, :1] > 0, ripple, ripple.conj())
    np.save(tmp_path / "c.npy", np.outer(ripple, ripple.conj()) + 0.01 * np.eye(32))
    lst = read(data).lst % 24

    def brightest(**options):
        return upper_limits(data, lst=lst[[0, 60]].tolist(), **QUICK, **options)[
            0
        ].spectrum.power.max()

    assert brightest(weighting="given", covariance=tmp_path / "c.npy") < brightest() / 300
    assert (
        brightest(weighting="other-lsts", covariance_lst=lst[[70, 199]].tolist())
        < brightest() / 300
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"band": (100, 110)}, "files cover 150.00 to 157.75 MHz"),
        ({"band": (150e6, 155e6)}, "range in MHz"),
        ({"lst": (12, 13)}, "No data lie between LST 12 and 13"),
        ({"pol": "yy"}, "Choose from xx"),
        ({"baseline_length": (100, 200)}, "15.0 to 45.0 m"),
        ({"baseline_length": (40, 50)}, "No two baselines are redundant"),
        ({"exclude_antennas": [9]}, "no antenna 9"),
        ({"same_baseline": True}, "its own noise"),
        ({"wedge_buffer": 1e4}, "inside the foreground wedge"),
        ({"weighting": "empirical"}, "singular"),
        ({"beam_integrals": None}, "needs a primary beam"),
        ({"tapper": "hann"}, "Did you mean 'taper'"),
    ],
)
def test_a_bad_selection_is_refused_with_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        upper_limits(observe(times=4), **BEAM | options)


def test_bad_data_are_refused_with_their_cause(tmp_path):
    uncalibrated, flagged = observe(times=2), observe(times=2)
    uncalibrated.vis_units = "uncalib"
    flagged.flag_array[:] = True
    (tmp_path / "text.uvh5").write_text("not visibilities")
    with offline():
        two_nights = observe(times=4) + observe(times=4, start=2458000.2 + SIDEREAL_DAY)
    for data, cause in [
        (uncalibrated, "uncalibrated"),
        (flagged, "0 have unflagged data"),
        (tmp_path / "text.uvh5", "cannot read"),
        (tmp_path / "absent.uvh5", "no file"),
        ([flagged, flagged], "given twice"),
        ([observe(times=2) for _ in range(3)], "third dataset"),
        ([observe(times=2), observe(times=2)], "identical"),
        (two_nights, "several nights"),
    ]:
        with pytest.raises(InputError, match=cause):
            upper_limits(data, **BEAM)


@pytest.mark.parametrize(("key", "taper"), [("I_none", "none"), ("I_bh", "blackmanharris")])
def test_band_powers_of_real_paper_data_match_hera_pspec(reference, key, taper):
    folder = reference / "visibilities"
    theirs = np.load(folder / "hera_pspec_on_paper.npz")
    omega_m, _, _, hubble = theirs["cosmo_OmM_OmL_Omk_H0"]
    settings = PspecSettings(
        band=[tuple(theirs[f"{key}_freqs"][[0, -1]] / 1e6 + [-0.1, 0.1])],
        beam=folder / "test_paper_pI.beamfits",
        taper=taper,
        little_h=True,
        hubble=hubble / 100,
        omega_m=omega_m,
    )
    data = Source(folder / "paper_test_file.uvh5")._read(bls=[(0, 26), (1, 4)])
    data.nsample_array[:] = 1  # their spectra are stored time by time, with no weights
    (band,) = prepare_bands(data, settings, World())
    (fitted,) = band.fit("uniform")
    np.testing.assert_allclose(fitted.power, theirs[f"{key}_power"].mean(axis=0).real, rtol=0.01)
    np.testing.assert_allclose(fitted.window, theirs[f"{key}_window"], atol=1e-6)
    np.testing.assert_allclose(
        band.geometry.k_parallel(band.delays), theirs[f"{key}_kpara"], rtol=0.01
    )


def test_real_data_that_cannot_be_used_get_their_cause(reference):
    folder = reference / "visibilities"
    with pytest.raises(InputError, match="uncalibrated"):
        upper_limits(folder / "zen.2456865.60537.xy.uvcRREAA")
    with pytest.raises(InputError, match="covariance is singular"):
        upper_limits(folder / "paper_test_file.uvh5", weighting="empirical")


def test_a_polarised_products_autocorrelation_is_not_taken_for_its_noise():
    data = observe(autos=True, pols=("pI", "pQ"))
    total, polarised = (read_observation(data, PspecSettings(pol=name)) for name in ("pI", "pQ"))
    assert total.groups[0].noise_variance is not None
    assert polarised.groups[0].noise_variance is None


@pytest.mark.parametrize("channels", [50, 200])
def test_the_default_band_is_10_mhz_however_narrow_the_channels(channels):
    data = observe(frequencies=140e6 + 20e6 / channels * np.arange(channels), times=4)
    data.channel_width[:] = 20e3
    assert np.ptp(read_observation(data, PspecSettings()).default_band()) == pytest.approx(10, 0.05)
