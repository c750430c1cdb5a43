"""Python reads what unit.cpp wrote; the header builds cleanly, refuses misuse, and does what the manual says."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import xarray
import zarr

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD", "build")).resolve()
STRICT = [*os.environ["WARNINGS"].split(), "-Werror", f"-I{ROOT}", f"-I{ROOT}/ports", f"-I{ROOT}/tests"]
BARE = ["-fno-exceptions", "-fno-rtti"]


def run(*command, source=None, folder=ROOT):
    return subprocess.run(command, input=source, cwd=folder, capture_output=True, text=True, check=False)


def output_of(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(params=["bare", "full"])
def written(request):
    return Path(os.environ["WRITTEN"]) / request.param


def test_each_type_is_stored_as_numpy_names_it(written):
    arrays = dict(zarr.open_group(written / "written.zarr/types").arrays())
    assert len(arrays) == 14
    for name, array in arrays.items():
        kind = np.dtype(name).kind
        limits = {"i": np.iinfo, "u": np.iinfo, "f": np.finfo}.get(kind)
        want = [limits(name).min, limits(name).max] if limits else {"b": [False, True], "c": [1 + 2j, 3 + 4j]}[kind]
        np.testing.assert_array_equal(array[:], np.array(want, name), strict=True)


def test_an_array_has_its_description(written):
    image = zarr.open_array(written / "written.zarr/image")
    want = np.full((4, 4), -1, "float32")
    want[1:3, ::3] = [[1, 2], [3, 4]]
    np.testing.assert_array_equal(image[:], want, strict=True)
    assert (image.chunks, image.shards, image.metadata.dimension_names) == ((1, 2), (2, 4), ("y", "x"))
    assert image.compressors[0].level == 7
    assert dict(image.attrs) == {"range": [0, 4.5], "units": "K"}


def test_xarray_opens_the_dataset(written):
    station = xarray.open_zarr(written / "written.zarr/station")
    np.testing.assert_array_equal(station.time, np.arange(60, 63).astype("datetime64[s]"))
    assert (station.wind.dims, station.wind.units) == (("time", "level", "axis"), "m/s")
    assert station.wind.values.tolist() == [[[1, 2, 3], [4, 5, time]] for time in (60, 61, 62)]
    assert station.site.values.tolist() == [b"hut"] * 3
    assert station.is_calm.values.tolist() == [True, False, True]


def test_the_archive_holds_strings(written):
    with zarr.storage.ZipStore(written / "written.zip") as store:
        assert zarr.open_array(store, path="words", mode="r", zarr_format=2)[:].tolist() == ["é", ""]


# The Makefile builds unit.cpp with GCC as C++11 and C++20. Some of GCC's warnings need its optimiser.
@pytest.mark.parametrize(
    "command",
    [
        "clang++ -std=c++11 -fno-exceptions -fno-rtti -fsyntax-only tests/cpp/unit.cpp",
        "clang++ -std=c++20 -fsyntax-only tests/cpp/unit.cpp tests/cpp/throwing.cpp",
        "clang++ -std=c++14 -DZARR_NO_WRITE -DZARR_NO_OS -fsyntax-only tests/cpp/firmware.cpp",
        "clang++ -std=c++17 -DZARR_STATIC -DZARR_IMPLEMENTATION -fsyntax-only tests/compat/1.1/classes.cpp",
        "g++ -std=c++14 -DZARR_NO_WRITE -DZARR_TINY -fsyntax-only tests/cpp/firmware.cpp",
        "g++ -std=c++17 -O2 -c -o {scratch}/optimised.o tests/compat/1.1/classes.cpp",
    ],
)
def test_it_builds_without_a_warning(command, tmp_path):
    output_of(*command.format(scratch=tmp_path).split(), *STRICT)


def test_exceptions_add_one_class_and_change_no_other_code():
    """So that files built both ways keep the one-definition rule."""
    texts = (output_of("g++", "-E", "-P", *STRICT, *flags, "ports/zarr.hpp") for flags in ([], BARE))
    full, bare = (" ".join(text[text.index("namespace zarr {") :].split()) for text in texts)
    assert re.subn(r"class exception : .*? failure_; }; ", "", full) == (bare, 1)


def test_firmware_needs_only_functions_for_strings():
    needed = re.findall(r" U (\w+)", output_of("nm", "-u", BUILD / "cpp/firmware"))
    assert "memcpy" in needed
    assert [name for name in needed if not re.match("mem|str|__libc_start_main|__stack_chk_fail", name)] == []


PRELUDE = """#include "zarr.hpp"
#include <list>
#include <vector>
struct row { int time; };
struct other { int time; long double wide; };
struct owner { std::string time; };
"""
USE = "void use(zarr::store &store, zarr::array &array, zarr::dataset<row> &rows, zarr::appender<float> &later) {"
# A misuse, words of the compiler's message, and the nearest use that is right.
MISUSES = [
    ("array.refresh();", "unused-result", "(void)array.refresh();"),
    ("array.append(1);", "unused-result", "(void)array.append(1);"),
    ('store.open_array("a").into(array);', "unused-result", '(void)store.open_array("a").into(array);'),
    ("array.refresh().or_throw();", "incomplete", "if (!array.refresh()) return;"),
    ('array = store.open_array("a");', "=", 'array = store.open_array("a").value_or({});'),
    ("zarr::array copy = array;", "deleted", "zarr::array moved = std::move(array);"),
    ("(void)array.write(std::list<float>());", "no contiguous container", "(void)array.write(std::vector<float>());"),
    ("(void)array.write(std::vector<bool>());", "rror", "(void)array.write(std::array<bool, 1>());"),
    ('(void)array.write("text");', "no Zarr data type", '(void)array.write_strings({"text"});'),
    ("float *p = nullptr; (void)array.write(p);", "no Zarr data type", "float p[1] = {}; (void)array.write(p);"),
    ("const float v[1] = {}; (void)array.read_into(v);", "into const", "float v[1]; (void)array.read_into(v);"),
    ("(void)zarr::box({-1}, {1});", "narrow", "(void)zarr::box({1}, {1});"),
    ("(void)later.write(1.0);", "not the appender's type", "(void)later.write(1.0F);"),
    ("(void)rows.append(other{});", "not the dataset's rows", "(void)rows.append(row{});"),
    ("(void)ZARR_VARIABLE(other, wide);", "no Zarr data type", "(void)ZARR_VARIABLE(other, time);"),
    ("(void)ZARR_VARIABLE(owner, time);", "a plain struct", "(void)ZARR_VARIABLE(row, time);"),
    ('(void)array.attribute<float>("x");', "cannot be read as", '(void)array.attribute<double>("x");'),
]


@pytest.fixture(scope="module", params=["g++", "clang++"])
def compiled(request, tmp_path_factory):
    """Compiles statements without exceptions, after a prelude that is compiled once."""
    prelude = tmp_path_factory.mktemp("prelude") / "prelude.hpp"
    prelude.write_text(PRELUDE)
    compiler = [request.param, "-std=c++11", *STRICT, *BARE, "-Wno-unused-parameter"]
    output_of(*compiler, prelude, "-o", f"{prelude}.gch")
    return lambda body: run(*compiler, "-include", prelude, "-fsyntax-only", "-xc++", "-", source=USE + body + "}")


@pytest.mark.parametrize(("misuse", "words"), [case[:2] for case in MISUSES])
def test_a_misuse_does_not_compile(compiled, misuse, words):
    done = compiled(misuse)
    assert done.returncode != 0
    assert any(words in line for line in done.stderr.splitlines() if "error" in line), done.stderr


def test_the_nearest_right_uses_compile(compiled):
    assert compiled("".join(f"{{{case[2]}}}" for case in MISUSES)).stderr == ""


def test_the_manual_prints_what_its_comments_say(tmp_path):
    (program,) = re.findall(r"^```cpp\n(.*?)^```$", (ROOT / "docs/cpp.md").read_text(), re.S | re.M)
    (tmp_path / "app.cpp").write_text(program)
    linked = ["-DZARR_SINGLE_HEADER_IMPLEMENTED", BUILD / "sanitized.o", "-lzstd", "-llz4", "-lz", "-ldeflate"]
    output_of("g++", "-std=c++11", *STRICT, "-fsanitize=address,undefined", "app.cpp", *linked, folder=tmp_path)
    for _ in range(2):
        said = re.findall(r"printf.*; // (.*)$", program, re.M)
        assert output_of("./a.out", folder=tmp_path).splitlines() == said != []
    log = xarray.open_zarr(tmp_path / "station.zarr/log")
    assert log.temperature.sel(time="2026-01-01T00:00:00").values == 281.5
