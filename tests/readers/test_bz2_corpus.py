"""The bz2 example on other people's arrays. The corpus suite runs this."""

import os
from pathlib import Path

import pytest
import zarr


@pytest.mark.filterwarnings("ignore:Both zarr.json")
def test_bz2_reads_the_corpus(example):
    corpus = Path(os.environ["CORPUS"])
    rows = [line.split("\t") for line in (corpus / "expected.tsv").read_text().splitlines()]
    paths = [corpus / row[0] for row in rows if "bz2" in row[5]]
    assert paths
    for path in paths:
        want = zarr.open_array(path, mode="r")[...].ravel().tolist()
        assert list(map(float, example("bz2_codec", path).split())) == want
