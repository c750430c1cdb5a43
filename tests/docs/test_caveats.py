"""A promise or a figure that holds only on a condition is given with that condition."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def read(name):
    return (ROOT / name).read_text()


def passages(name, pattern):
    """The paragraphs, comments and lists that match, each on one line."""
    text = re.sub(r"^ \*", "", read(name), flags=re.M)
    return [" ".join(passage.split()) for passage in text.split("\n\n") if re.search(pattern, passage)]


def readme_figures(pattern):
    return [row for row in re.findall(r"^\|.*", read("README.md"), re.M) if re.search(pattern, row)]


@pytest.mark.parametrize(
    "name", ["ports/zarr_http.h", "ports/zarr_s3.h", "docs/remote.md", "docs/guarantees.md", "docs/python-reference.md"]
)
def test_a_promise_about_fork_excepts_libcurl_on_macos(name):
    assert any("macOS" in passage for passage in passages(name, r"after (a )?fork|sides of a fork"))


def test_zarr_python_is_not_called_a_safe_reader_of_changing_shards():
    """tests/readers/test_live_shards.py tests the remedy."""
    assert re.search(r"^\| zarr-python \| Safe without shards", read("docs/guarantees.md"), re.M)
    assert passages("docs/guarantees.md", r"append only whole chunks") != []


def test_the_loggers_size_comes_with_the_switches_that_it_was_measured_with():
    measured = set(re.findall(r"ZARR_\w+", re.search(r"^least=.*", read("tests/firmware/size.sh"), re.M)[0]))
    (row,) = readme_figures(r"ZARR_TINY.*KiB")
    assert set(re.findall(r"ZARR_\w+", row)) == measured
    (advised,) = re.findall(r"^-DZARR_NO_OS .*", read("docs/firmware.md"), re.M)
    assert set(re.findall(r"ZARR_\w+", advised)) == measured | {"ZARR_NO_OS"}


def test_the_readmes_speeds_name_the_caller_and_the_medium():
    rows = readme_figures(r"^(?!.*MinIO).* times ")
    assert rows != [] and [row for row in rows if not re.search(r"from (C|Python)\b", row)] == []
    assert [row for row in rows if "writes" in row and not re.search(r"tmpfs without sync|disk", row)] == []
