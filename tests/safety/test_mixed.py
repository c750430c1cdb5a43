"""Random work by processes, with and without kills. mixed.c compares with the model; here zarr-python does too."""

import os
import subprocess

import numpy as np
import pytest
import zarr
from processes import BUILD


@pytest.mark.parametrize("mode", ["processes", "kills 100"])
def test_what_is_stored_is_what_the_model_holds(tmp_path, mode):
    command = [BUILD / "safety/address/mixed", *mode.split(), tmp_path]
    result = subprocess.run(command, env=os.environ | {"TMPDIR": str(tmp_path)}, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    models = sorted(tmp_path.glob("*.values"))
    assert len(models) == 4
    for model in models:
        stored = zarr.open_array(model.with_suffix(".zarr"), path="group/array", mode="r")[:]
        assert np.array_equal(stored, np.fromfile(model, np.int32).reshape(-1, 4))
