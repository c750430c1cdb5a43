"""Stores and Blosc frames that other people wrote, with the hashes that other readers gave."""

import csv
import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest

CORPUS = Path(os.environ["CORPUS"])


def rows(table, wanted):
    with open(CORPUS / table, newline="") as file:
        found = [pytest.param(row, id=row["path"]) for row in csv.DictReader(file, delimiter="\t") if wanted(row)]
    assert found
    return found


def is_readable(row):
    return row["tier"] != "refuse" and ".zip" not in row["path"]


@pytest.mark.parametrize("row", rows("expected.tsv", is_readable))
def test_array_gives_its_hash(command, row):
    assert hashlib.sha256(command("cat", "--raw", CORPUS / row["path"])).hexdigest() == row["sha256"]


@pytest.mark.parametrize("row", rows("expected.tsv", lambda row: row["tier"] == "refuse"))
def test_array_is_refused_by_key_and_cause(command, row):
    message = command("cat", "--raw", CORPUS / row["path"], status=1)
    assert "zarr.json: " in message or ".zarray: " in message
    assert any(f'"{name}"' in message for name in row["codecs"].split(","))


@pytest.mark.parametrize("row", rows("blosc/expected.tsv", lambda row: True))
def test_blosc_frame_decodes(command, row, tmp_path):
    size, frame = [int(row["nbytes"])], CORPUS / "blosc" / row["path"]
    metadata = dict(zarr_format=2, shape=size, chunks=size, dtype="|u1", order="C", compressor={"id": "blosc"})
    (tmp_path / ".zarray").write_text(json.dumps(metadata))
    shutil.copyfile(frame, tmp_path / "0")
    assert hashlib.sha256(command("cat", "--raw", tmp_path)).hexdigest() == row["sha256"]
