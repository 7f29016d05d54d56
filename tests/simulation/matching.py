"""Codes differ in their halo counts, so their spectra are compared at equal neutral fraction."""

import numpy as np

from eorhpc import power_spectrum
from eorhpc.campaign.config_file import load_config
from eorhpc.campaign.stand_in import MATCHED, matching_n_ion
from eorhpc.simulation.realisation import realise, reionize


def at_neutral_fraction(realisation, m_min, n_ion, r_mfp, wanted, threads=1):
    """The N_ion, starting from `n_ion`, that gives the neutral fraction `wanted`, and its model."""
    models = []

    def neutral_fraction(tried):
        models[:] = [reionize(realisation, m_min, tried, r_mfp, threads)]
        return models[0].neutral_fraction

    found = matching_n_ion(neutral_fraction, n_ion, wanted)
    assert abs(models[0].neutral_fraction - wanted) < MATCHED
    return found, models[0]


def beside_the_authors(reference, every=1, seed=1, threads=2):
    """The laptop preset at z = 9.21, for the authors' models that are 20% to 80% neutral.

    Returns k, and for each model its neutral fraction, our Δ² over theirs, and its M_min beside
    our N_ion over theirs.
    """
    authors, config = np.load(reference / "authors-models/models.npz"), load_config("laptop")
    box = config.simulation.model_copy(update={"redshift": 9.21, "space": "real"})
    realisation = realise(box, config.cosmology, seed, 1e9, threads)
    chosen = np.flatnonzero(np.abs(authors["z9_neutral_fraction"] - 0.5) <= 0.3)[::every]
    neutral, ratios, yields = authors["z9_neutral_fraction"][chosen], [], []
    for (m_min, n_ion, r_mfp), wanted in zip(
        authors["z9_parameters"][chosen], neutral, strict=True
    ):
        matched, model = at_neutral_fraction(realisation, m_min, n_ion, r_mfp, wanted, threads)
        ratios.append(power_spectrum(model.brightness, box.box_size, authors["k_edges"][:6]).delta2)
        yields.append((m_min, matched / n_ion))
    return authors["k"][:5], neutral, ratios / authors["z9_delta2"][chosen, :5], np.array(yields)
