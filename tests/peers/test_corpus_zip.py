"""The corpus's zipped arrays, with the hashes that other readers gave."""

import hashlib
import subprocess

import pytest
from conftest import PROGRAM
from test_corpus import CORPUS, rows

ZIPPED = rows("expected.tsv", lambda row: row["tier"] != "refuse" and ".zip" in row["path"])


@pytest.mark.parametrize("row", ZIPPED)
def test_zipped_array_gives_its_hash(command, row):
    assert hashlib.sha256(command("cat", "--raw", CORPUS / row["path"])).hexdigest() == row["sha256"]


NOT_IN_V3 = {"netcdf-c/ref_oldkeys.file.zip": '"_nczarr_', "vcztools/sample.vcz.zip": "means missing to xarray"}
"""What a copy must name, since format 3 has no place for it."""


@pytest.mark.parametrize("archive", sorted({row.id.split(".zip")[0] + ".zip" for row in ZIPPED}))
def test_archive_keeps_its_hashes_through_copies(command, tmp_path, archive):
    inside = [row.values[0] for row in ZIPPED if row.id.startswith(archive)]
    command("copy", CORPUS / archive, tmp_path / "v2.zip", "--format", 2, "--no-sync")
    to_v3 = [PROGRAM, "copy", tmp_path / "v2.zip", tmp_path / "v3", "--format", "3", "--codec", "gzip", "--no-sync"]
    notes = subprocess.run(to_v3, capture_output=True, text=True, check=True).stderr.splitlines()
    assert bool(notes) == (archive in NOT_IN_V3)
    assert all(": left out " in note and NOT_IN_V3[archive] in note for note in notes)
    assert command("check", tmp_path / "v2.zip").startswith(b"no damage")
    for row in inside[:3]:
        inner = row["path"].removeprefix(f"{archive}/")
        path = tmp_path / "v3" / inner
        if not path.exists():
            path = tmp_path / "v3" / inner.split("/", 1)[1]  # Less the enclosing folder.
        assert hashlib.sha256(command("cat", "--raw", path)).hexdigest() == row["sha256"]
