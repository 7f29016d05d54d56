"""Small UVData objects with known contents."""

import numpy as np
from astropy.coordinates import EarthLocation
from pyuvdata import Telescope, UVData
from pyuvdata.utils import ECEF_from_ENU, polstr2num

from eorhpc.visibilities.arrays import complex_noise
from eorhpc.visibilities.sources import offline

SITE = EarthLocation.from_geodetic(21.4283, -30.7215, 1050)
# Antennas 0 to 3 stand in a row, but not in the order of their numbers.
EAST = {0: 0.0, 1: 30.0, 2: 15.0, 3: 45.0}
FREQUENCIES = 150e6 + 250e3 * np.arange(32)
CADENCE = 60.0
BEAM = {"beam_integrals": (0.7, 0.3)}
QUICK = BEAM | {"noise_simulations": 2, "levels": 16, "bootstraps": 50}


def empty_uvdata(times=24, start=2458000.2, pols=("xx",), autos=False, frequencies=FREQUENCIES):
    enu = np.array([[east, 0, 0] for east in EAST.values()])
    centre = np.array([axis.value for axis in SITE.geocentric])
    with offline():
        telescope = Telescope.new(
            name="Test <array>",
            instrument="test",
            location=SITE,
            antenna_positions=dict(enumerate(ECEF_from_ENU(enu, center_loc=SITE) - centre)),
            x_orientation="east",
            feeds=["x", "y"],
            mount_type="fixed",
            update_from_known=False,
        )
        return UVData.new(
            freq_array=frequencies,
            polarization_array=np.array(polstr2num(list(pols))),
            times=start + np.arange(times) * CADENCE / 86400,
            telescope=telescope,
            antpairs=[(a, b) for a in EAST for b in EAST if a < b or (autos and a == b)],
            do_blt_outer=True,
            vis_units="Jy",
            empty=True,
        )


def observe(sky=1.0, noise=0.1, seed=0, **layout):
    """A sky that is white in frequency and fixed in time, the same for every `seed`."""
    data = empty_uvdata(**layout)
    skies = complex_noise(np.random.default_rng(99), (4, data.Nfreqs))
    steps = np.array(
        [(EAST[b] - EAST[a]) / 15 for a, b in zip(data.ant_1_array, data.ant_2_array, strict=True)]
    )
    seen = skies[np.abs(steps).astype(int)]
    seen[steps < 0] = seen[steps < 0].conj()
    scatter = complex_noise(np.random.default_rng(seed), data.data_array.shape)
    data.data_array = sky * seen[..., None] + noise * scatter
    # By the radiometer equation, these autocorrelations give that noise.
    data.data_array[steps == 0] = noise * np.sqrt(250e3 * data.integration_time[0])
    return data


def write(data, path):
    with offline():
        data.write_uvh5(str(path), clobber=True)
    return path
