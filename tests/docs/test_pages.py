"""The manual's code runs and does what it says, and its links and names lead somewhere."""

import os
import re
import shlex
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
# Compiling the library is slow, so every program links the one that the suites share.
COMPILER = [os.environ["CC"], "-std=c99", *os.environ["WARNINGS"].split(), "-Werror", "-fsanitize=address,undefined"]
LIBRARY = [
    "-DZARR_SINGLE_HEADER_IMPLEMENTED",
    str(BUILD / "sanitized.o"),
    *"-lzstd -llz4 -lz -ldeflate -pthread".split(),
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / "docs" / page).read_text(), re.S | re.M)


def output_of(command, folder):
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def build_fragments(page, folder, port=""):
    """Makes a.out. Blocks that start with static stand before main, and the others in it. Every call must succeed."""
    outside = "".join(block for block in blocks(page, "c") if block.startswith("static"))
    inside = "".join(block for block in blocks(page, "c") if not block.startswith("static"))
    inside = inside.replace("&error);", "&error), SUCCEEDED;")
    if port:
        outside = f'#define ZARR_{port.upper()}_IMPLEMENTATION\n#include "ports/zarr_{port}.h"\n{outside}'
    (folder / "page.c").write_text(f"{PROLOGUE}{outside}int main(void) {{\n{inside}}}\n")
    output_of([*COMPILER, f"-I{ROOT}", "page.c", *LIBRARY], folder)


def run_shell(script, folder):
    """As in a clone, where the command has been built."""
    cc = f'cc() {{ command {shlex.join(COMPILER)} "$@" -O0 {shlex.join(LIBRARY)}; }}'
    return output_of(["bash", "-e", "-o", "pipefail", "-c", f'{cc}\nPATH="$PWD/build:$PATH"\n{script}'], folder)


def follow(page, folder):
    """Saves the page's program under the name that it gives, runs its other blocks, and returns their output."""
    text, output = (ROOT / "docs" / page).read_text(), ""
    if name := re.search(r"Save (?:it|the program) as `(\w+\.c)`", text):
        (folder / name[1]).write_text(blocks(page, "c")[0])
    for language, code in re.findall(r"^```(sh|python)\n(.*?)^```$", text, re.S | re.M):
        output += run_shell(code, folder) if language == "sh" else output_of([sys.executable, "-c", code], folder)
    return output


@pytest.fixture
def clone(tmp_path):
    for name, target in {"zarr.h": ROOT / "zarr.h", "ports": ROOT / "ports", "build": BUILD}.items():
        (tmp_path / name).symlink_to(target)
    return tmp_path


@pytest.mark.parametrize(
    "page", ["log-on-a-microcontroller.md", "record-a-dataset.md", "stream-a-camera.md", "read-fast.md", "csv.md"]
)
def test_a_page_prints_what_it_shows(page, clone):
    printed = [line.rstrip() for line in follow(page, clone).splitlines()]
    assert printed == "".join(blocks(page, "text")).splitlines() != []


def test_using_prints_what_its_comments_say(tmp_path):
    said = re.findall(r"^printf.*; /\* (.*) \*/$", "".join(blocks("using.md", "c")), re.M)
    build_fragments("using.md", tmp_path)
    assert output_of(["./a.out"], tmp_path).splitlines() == said != []


def test_the_commands_page_makes_an_archive(clone):
    follow("command.md", clone)
    wind = zarr.open_array(zarr.storage.ZipStore(clone / "station.zip"), path="wind", mode="r")
    assert (wind.shape, wind.chunks, wind.attrs["units"]) == ((2, 3), (1000, 3), "m/s")


def test_copying_gives_another_type_and_the_other_format(clone):
    zarr.create_group(clone / "station.zarr").create_array("wind", data=np.arange(3), dimension_names=["time"])
    follow("copy.md", clone)
    np.testing.assert_array_equal(zarr.open(clone / "series.zarr")["wind"][:], np.arange(3, dtype="f4"), strict=True)
    build_fragments("copy.md", clone, "copy")
    output_of(["./a.out"], clone)
    assert zarr.open_group(clone / "station-v2.zarr", zarr_format=2)["wind"][:].tolist() == [0, 1, 2]


def test_the_gateway_receives_a_rings_rows_once(clone):
    assert follow("ring.md", clone) == "2\n"
    build_fragments("ring.md", clone, "ring")
    run_shell("for run in 1 2; do zarr packets log.ring | ./a.out >reply; done", clone)
    assert zarr.open_consolidated(clone / "station.zarr")["temp"][:].tolist() == [280.5, 281]
    assert (clone / "reply").stat().st_size == 22


def test_a_pipe_is_streamed_into_a_pyramid(clone):
    follow("streams.md", clone)
    assert zarr.open_consolidated(clone / "film.ome.zarr")["2"].shape == (5, 2, 125, 150)


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_names_exist(page):
    text = page.read_text()
    links = re.findall(r"\]\((?!https?:)([^)]+)", text)
    assert [link for link in links if not leads_somewhere(page, link)] == []
    sources = [ROOT / "zarr.h", ROOT / "CMakeLists.txt", ROOT / "Makefile", *ROOT.glob("ports/*.*")]
    sources += [
        *ROOT.glob("packaging/*.cmake"),
        *ROOT.glob("examples/zarr/*.c"),
    ]  # Build options, and the command's variables.
    known = set(re.findall(r"\w+", " ".join(f"{source.name} {source.read_text()}" for source in sources)))
    assert set(re.findall(r"`\.?((?:zarr|ZARR)_\w+)[`(]", text)) - known == set()


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_every_example_is_listed_and_run():
    index = (ROOT / "docs/examples.md").read_text()
    tests = "".join(
        path.read_text() for pattern in ("tests/suites/*.sh", "tests/*/test_*.py") for path in ROOT.glob(pattern)
    )
    examples = list(ROOT.glob("examples/*.*"))
    assert [path.name for path in examples if path.suffix != ".flags" and f"examples/{path.name})" not in index] == []
    assert [path.name for path in examples if not re.search(rf"\b{path.name.split('.')[0]}\b", tests)] == []
