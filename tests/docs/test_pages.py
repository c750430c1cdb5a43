"""The manual's code runs and does what it says, and its links and names lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import zarr

BUILD = Path(os.environ.get("BUILD", "build")).resolve()
ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PROLOGUE = """#include "zarr.h"
#include <stdio.h>
#include <stdlib.h>
#define SUCCEEDED (error.status == ZARR_OK ? (void)0 : (fputs(error.message, stderr), exit(1)))
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / "docs" / page).read_text(), re.S | re.M)


def output_of(command, folder):
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def run_c(page, folder, port=""):
    """Blocks that start with static stand before main, and the others in it. Every call must succeed."""
    outside = "".join(block for block in blocks(page, "c") if block.startswith("static"))
    inside = "".join(block for block in blocks(page, "c") if not block.startswith("static"))
    inside = inside.replace("&error);", "&error), SUCCEEDED;")
    (folder / "page.c").write_text(f"{PROLOGUE}{port}{outside}int main(void) {{\n{inside}}}\n")
    flags = ["-std=c99", *os.environ["WARNINGS"].split(), "-Werror", "-fsanitize=address,undefined", f"-I{ROOT}"]
    output_of(
        [os.environ["CC"], *flags, "page.c", BUILD / "sanitized.o", "-lzstd", "-llz4", "-lz", "-ldeflate", "-pthread"],
        folder,
    )
    return output_of(["./a.out"], folder)


def test_using_prints_what_its_comments_say(tmp_path):
    said = re.findall(r"^printf.*; /\* (.*) \*/$", "".join(blocks("using.md", "c")), re.M)
    assert run_c("using.md", tmp_path).splitlines() == said != []


def test_a_dataset_takes_rows_and_is_trimmed(tmp_path):
    assert run_c("datasets.md", tmp_path) == "3 rows, the last at minute 20\n"
    assert zarr.open_consolidated(tmp_path / "station.zarr")["wind"][:].tolist() == [-1, -1, 80]


def test_copying_gives_a_tree_in_the_other_format(tmp_path):
    zarr.create_group(tmp_path / "station.zarr").create_array("wind", data=np.arange(3))
    run_c("copy.md", tmp_path, '#define ZARR_COPY_IMPLEMENTATION\n#include "ports/zarr_copy.h"\n')
    assert zarr.open_group(tmp_path / "station-v2.zarr", zarr_format=2)["wind"][:].tolist() == [0, 1, 2]


def test_a_ring_is_logged_to_and_received(tmp_path):
    run_c("ring.md", tmp_path, '#define ZARR_RING_IMPLEMENTATION\n#include "ports/zarr_ring.h"\n')
    assert zarr.open_consolidated(tmp_path / "station.zarr")["temperature"][:].tolist() == [281.5]


def test_a_stream_run_twice_resumes(tmp_path):
    run_c("streams.md", tmp_path, '#define ZARR_STREAM_IMPLEMENTATION\n#include "ports/zarr_stream.h"\n')
    output_of(["./a.out"], tmp_path)
    image = zarr.open_consolidated(tmp_path / "film.ome.zarr")
    assert image["0"][:, :, 0, 0].ravel().tolist() == list(range(40))
    assert image["2"].shape == (20, 2, 120, 160)


def test_c_does_what_python_does(tmp_path):
    (tmp_path / "python").mkdir()
    script = "".join(blocks("from-python.md", "python"))
    assert run_c("from-python.md", tmp_path) == output_of([sys.executable, "-c", script], tmp_path / "python") != ""
    ours, theirs = (
        dict(zarr.open_consolidated(folder / "survey.zarr").members(max_depth=None))
        for folder in (tmp_path, tmp_path / "python")
    )
    assert ours.keys() == theirs.keys()
    for path, node in theirs.items():
        assert dict(ours[path].attrs) == dict(node.attrs)
        if isinstance(node, zarr.Array):
            np.testing.assert_array_equal(ours[path][:], node[:], strict=True)
            assert (ours[path].shards, ours[path].metadata.dimension_names) == (
                node.shards,
                node.metadata.dimension_names,
            )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_names_exist(page):
    text = page.read_text()
    links = re.findall(r"\]\((?!https?:)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []
    sources = [ROOT / "zarr.h", ROOT / "CMakeLists.txt", ROOT / "Makefile", *ROOT.glob("ports/*.*")]
    sources += [
        *ROOT.glob("packaging/*.cmake"),
        *ROOT.glob("examples/zarr/*.c"),
    ]  # Build options, and the command's variables.
    known = set(re.findall(r"\w+", " ".join(f"{source.name} {source.read_text()}" for source in sources)))
    assert set(re.findall(r"`\.?((?:zarr|ZARR)_\w+)[`(]", text)) - known == set()


def test_the_indexes_are_whole():
    readme, index = (ROOT / "README.md").read_text(), (ROOT / "docs/README.md").read_text()
    for page in PAGES[1:]:
        assert f"(docs/{page.name})" in readme
        assert page.name == "README.md" or f"({page.name}" in index


def test_every_example_is_listed_and_run():
    index = (ROOT / "docs/README.md").read_text()
    tests = "".join(
        path.read_text() for pattern in ("tests/suites/*.sh", "tests/*/test_*.py") for path in ROOT.glob(pattern)
    )
    examples = list(ROOT.glob("examples/*.*"))
    assert [path.name for path in examples if path.suffix != ".flags" and f"examples/{path.name})" not in index] == []
    assert [path.name for path in examples if not re.search(rf"\b{path.name.split('.')[0]}\b", tests)] == []
