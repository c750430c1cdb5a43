"""Real data, from Debian's ferret-datasets and mricron-data."""

import gzip
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from layouts import Layout, field
from scipy.io import netcdf_file

FERRET = Path("/usr/share/ferret-vis/data")
BRAIN = Path("/usr/share/mricron/templates/ch2better.nii.gz")
BRAIN_SHAPE, NIFTI_HEADER = (316, 370, 301), 352
# Metres, then red, green and blue: an atlas's tints.
TINTS = [(-8000, 8, 24, 88), (-1, 168, 216, 240), (0, 64, 144, 72), (1500, 216, 192, 112), (6000, 255, 255, 255)]

Sample = Callable[[], np.ndarray]


def ferret(file: str, variable: str) -> np.ndarray:
    with netcdf_file(FERRET / file, mmap=False) as opened:
        return opened.variables[variable][:].astype("float32")


@cache
def relief() -> np.ndarray:
    """The Earth's relief in whole metres, 2161 x 4320."""
    return ferret("etopo5.cdf", "ROSE")


@cache
def relief_int16() -> np.ndarray:
    return relief().astype("int16")


@cache
def relief_colours() -> np.ndarray:
    heights, *channels = np.transpose(TINTS)
    return np.stack([np.interp(relief(), heights, channel).astype("uint8") for channel in channels])


def relief_rows() -> np.ndarray:
    return relief().reshape(-1, 90)


@cache
def winds() -> np.ndarray:
    """Monthly maps of the eastward wind, 132 x 73 x 144."""
    return ferret("monthly_navy_winds.cdf", "UWND")


@cache
def brain() -> np.ndarray:
    return np.frombuffer(gzip.decompress(BRAIN.read_bytes()), "uint8", offset=NIFTI_HEADER).reshape(BRAIN_SHAPE)


def volume() -> np.ndarray:
    """128 MiB of uint16. Neither package has so much, so this one is the synthetic field."""
    return field(Layout.dtype, Layout.shape)
