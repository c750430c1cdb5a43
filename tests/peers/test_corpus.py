"""Stores and Blosc frames that other people wrote, with the hashes that other readers gave."""

import csv
import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest
import zarr
import zfp_peer  # noqa: F401 It registers the codec.

CORPUS = Path(os.environ["CORPUS"])


def rows(table, wanted):
    with open(CORPUS / table, newline="") as file:
        found = [pytest.param(row, id=row["path"]) for row in csv.DictReader(file, delimiter="\t") if wanted(row)]
    assert found
    return found


def needs_the_codecs_port(row):
    return "bz2" in row["codecs"] or "zfpy" in row["codecs"]


def is_readable(row):
    return row["tier"] != "refuse" and ".zip" not in row["path"]


@pytest.mark.parametrize("row", rows("expected.tsv", is_readable))
def test_array_gives_its_hash(command, row):
    assert hashlib.sha256(command("cat", "--raw", CORPUS / row["path"])).hexdigest() == row["sha256"]


@pytest.mark.parametrize(
    "row", rows("expected.tsv", lambda row: row["tier"] == "refuse" and not needs_the_codecs_port(row))
)
def test_array_is_refused_by_key_and_cause(command, row):
    message = command("cat", "--raw", CORPUS / row["path"], status=1)
    assert "zarr.json: " in message or ".zarray: " in message
    assert any(f'"{name}"' in message for name in row["codecs"].split(","))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("row", rows("expected.tsv", needs_the_codecs_port))
def test_array_in_bz2_or_zfpy_reads_as_in_zarr_python(command, row):
    assert (
        command("cat", "--raw", CORPUS / row["path"]) == zarr.open_array(CORPUS / row["path"], mode="r")[...].tobytes()
    )


@pytest.mark.parametrize("row", rows("blosc/expected.tsv", lambda row: True))
def test_blosc_frame_decodes(command, row, tmp_path):
    size, frame = [int(row["nbytes"])], CORPUS / "blosc" / row["path"]
    metadata = dict(zarr_format=2, shape=size, chunks=size, dtype="|u1", order="C", compressor={"id": "blosc"})
    (tmp_path / ".zarray").write_text(json.dumps(metadata))
    shutil.copyfile(frame, tmp_path / "0")
    assert hashlib.sha256(command("cat", "--raw", tmp_path)).hexdigest() == row["sha256"]
