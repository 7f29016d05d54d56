import numpy as np
import pytest

from eorhpc import InputError, load_emulator
from eorhpc.emulation.emulator import FORMAT, FORMAT_VERSION
from eorhpc.files import write_arrays

pytestmark = pytest.mark.xdist_group("emulators")

INSIDE = [1e10, 50, 20]


def test_a_saved_emulator_comes_back_whole(bispectrum_emulator, unseen, tmp_path):
    saved = bispectrum_emulator
    saved.save(tmp_path / "emulator.npz")
    loaded = load_emulator(str(tmp_path / "emulator.npz"))
    np.testing.assert_array_equal(
        loaded.predict(unseen.parameters), saved.predict(unseen.parameters)
    )
    np.testing.assert_array_equal(loaded.error_covariance(INSIDE), saved.error_covariance(INSIDE))
    np.testing.assert_equal(vars(loaded.error), vars(saved.error))
    np.testing.assert_array_equal(loaded.domain, saved.domain)
    assert (loaded.names, loaded.hyperparameters) == (saved.names, saved.hyperparameters)


def test_a_campaign_folder_gives_its_power_spectrum_emulator(power_emulator, tmp_path):
    (tmp_path / "emulators").mkdir()
    power_emulator.save(tmp_path / "emulators" / "delta2.npz")
    assert load_emulator(tmp_path).names == ("m_min", "n_ion", "r_mfp")


def test_missing_foreign_and_incomplete_files_are_refused(power_emulator, tmp_path):
    with pytest.raises(InputError, match=r"no emulator at .*delta2\.npz"):
        load_emulator(tmp_path)
    path, arrays = tmp_path / "emulator.npz", power_emulator.to_arrays()
    np.savez(path, **arrays)
    with pytest.raises(InputError, match="not an eorhpc emulator"):
        load_emulator(path)
    del arrays["kernels.1"]
    write_arrays(path, arrays, FORMAT, FORMAT_VERSION)
    with pytest.raises(InputError, match=r"lacks the array 'kernels\.1'"):
        load_emulator(path)


def test_a_prediction_does_not_depend_on_its_batch(power_emulator, unseen):
    alone = np.vstack([power_emulator.predict(model) for model in unseen.parameters[:9]])
    np.testing.assert_allclose(alone, power_emulator.predict(unseen.parameters)[:9], atol=1e-9)
    assert power_emulator.predict(np.empty((0, 3))).shape == (0, 7)


def test_the_edges_of_the_domain_are_inside_it(power_emulator):
    assert np.isfinite(power_emulator.predict(power_emulator.domain.T)).all()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ([INSIDE, [1e10, 201, 20]], "n_ion = 201 is outside the emulator's range, 10 to 200"),
        ([[9e8, 50, 20]], r"m_min = 9e\+08 is outside"),
        ([[1e10, 50, np.nan]], "r_mfp = nan is outside"),
        ([[1e10, 50]], r"shape \(models, 3\), for m_min, n_ion, r_mfp"),
    ],
)
def test_bad_parameters_are_refused_by_name(power_emulator, parameters, message):
    with pytest.raises(InputError, match=message):
        power_emulator.predict(parameters)


def test_the_error_covariance_is_of_one_model(power_emulator):
    with pytest.raises(InputError, match="one model, not 2"):
        power_emulator.error_covariance([INSIDE, INSIDE])
