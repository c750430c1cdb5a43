"""What the command must not pass over in silence, refuse, or let through to a terminal."""

import json
import os
import resource
import subprocess

import numcodecs
import numpy as np
import pytest
import zarr
from conftest import PROGRAM
from zarr.codecs import BloscCodec, Crc32cCodec, GzipCodec, ZstdCodec


def edit(file, **members):
    file.write_text(json.dumps(json.loads(file.read_text()) | members, indent=2, ensure_ascii=False))


@pytest.mark.parametrize("text", ["1,2,3\n4,5,6\n", "1.5 2.5 3.5\n", "\ufeff°C\t;12\r\n"])
@pytest.mark.parametrize("verb", ["append", "write"])
def test_text_in_place_of_raw_values_is_warned_of(command, tmp_path, verb, text):
    array = zarr.create_array(tmp_path, shape=(1, 3), dtype="<f4")
    result = subprocess.run([PROGRAM, verb, tmp_path], input=text.encode(), capture_output=True)
    assert result.returncode == 0 and b"--csv" in result.stderr
    assert zarr.open_array(array.store)[-1].tobytes() == text.encode()
    assert "--csv" in command(verb, tmp_path, stdin=b"1,2,3\n", status=1)
    command(verb, tmp_path, stdin=np.array([1.5, 2.5, 10], "<f4").tobytes())


@pytest.mark.parametrize(
    ("layout", "unchecked"),
    [
        ({"compressors": None}, 4),
        ({"compressors": BloscCodec(cname="zlib")}, 4),
        ({"compressors": ZstdCodec()}, 4),
        ({"compressors": None, "shards": (4,)}, 2),
        ({"compressors": numcodecs.Blosc(), "zarr_format": 2}, 4),
        ({"compressors": ZstdCodec(checksum=True)}, 0),
        ({"compressors": GzipCodec()}, 0),
        ({"compressors": Crc32cCodec(), "shards": (4,)}, 0),
        ({"compressors": numcodecs.Zlib(), "zarr_format": 2}, 0),
    ],
)
def test_check_counts_what_it_could_only_decode(command, tmp_path, layout, unchecked):
    group = zarr.create_group(tmp_path, zarr_format=layout.get("zarr_format", 3))
    zarr.create_array(tmp_path / "a", data=np.arange(1, 9), chunks=(2,), **layout)
    group.create_array(
        "b", data=np.arange(1, 9), compressors=GzipCodec() if "zarr_format" not in layout else numcodecs.GZip()
    )
    first, *rest = command("check", tmp_path).decode().splitlines()
    assert first.startswith("no damage in ")
    assert [line.split(":")[0] for line in rest] == ([f"{unchecked} could only be decoded"] if unchecked else [])


def test_check_of_a_sparse_shard_reads_what_is_stored(command, tmp_path):
    """The shard covers 8 TiB, which the limit on CPU time rules out reading."""
    command("create", tmp_path, "--shape", "16384,16384,16384", "--dtype", "u2", "--chunks", "256,256,256",
            "--shards", "16384,16384,16384", "--codec", "gzip", "--level", "1")  # fmt: skip
    command("write", tmp_path, "--region", "9000,300,-1", stdin=b"\7\0")
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_CPU, (20, 20))}
    assert command("check", tmp_path, **limit) == b"no damage in 1 stored chunk or shard\n"
    shard = tmp_path / "c/0/0/0"
    shard.write_bytes(b"\0" + shard.read_bytes()[1:])
    assert "c/0/0/0" in command("check", tmp_path, status=1, prints=True, **limit)


def test_check_finds_damage_in_each_chunk_of_a_large_shard(command, tmp_path):
    array = zarr.create_array(tmp_path, shape=(9000, 9000), dtype="u1", chunks=(500, 500), shards=(5000, 5000),
                              compressors=GzipCodec())  # fmt: skip
    for place in [(5000, 8999), (5600, 5000), (8999, 7000), (8999, 8999)]:
        array[place] = 1
    shard = tmp_path / "c/1/1"
    whole = shard.read_bytes()
    index = np.frombuffer(whole[-1604:-4], "<u8").reshape(100, 2)
    offsets = [int(offset) for offset, _ in index if offset != 2**64 - 1]
    assert len(offsets) == 4 and command("check", tmp_path).startswith(b"no damage")
    for offset in offsets:
        shard.write_bytes(whole[:offset] + b"\0" + whole[offset + 1 :])
        assert "c/1/1" in command("check", tmp_path, status=1, prints=True)


@pytest.mark.parametrize(
    ("zarr_format", "members", "line"),
    [
        (3, {"codecs": [{"name": "bytes"}, {"name": "novel", "configuration": {"a": 1}}]}, "codecs      bytes, novel"),
        (3, {"data_type": "novel"}, "dtype       novel"),
        (2, {"compressor": {"id": "novel"}}, "codecs      novel"),
    ],
)
def test_info_describes_an_array_that_cannot_be_read(command, tmp_path, zarr_format, members, line):
    names = {"dimension_names": ["y", "x"]} if zarr_format == 3 else {"attributes": {"_ARRAY_DIMENSIONS": ["y", "x"]}}
    zarr.create_group(tmp_path, zarr_format=zarr_format).create_array(
        "a", shape=(6, 8), chunks=(3, 4), dtype="u1", **names
    )
    edit(tmp_path / "a" / ("zarr.json" if zarr_format == 3 else ".zarray"), **members)
    *lines, last = command("info", tmp_path / "a").decode().splitlines()
    assert {line, "shape       [6, 8]", "chunks      [3, 4]", 'dims        ["y", "x"]'} <= set(lines)
    assert last.startswith("unreadable") and "novel" in last
    described = json.loads(command("info", tmp_path / "a", "--json"))
    assert (described["shape"], described["chunks"], described["dims"]) == ([6, 8], [3, 4], ["y", "x"])
    assert "novel" in described["error"] and '[6, 8] ["y", "x"]  (' in command("info", tmp_path).decode()
    assert "novel" in command("cat", tmp_path / "a", status=1)


@pytest.mark.parametrize("control", ["\x1b", "\x7f", "\x9b", "\u202e", "\u2066", "\u2028"])
def test_no_control_reaches_the_terminal(command, tmp_path, control):
    word = f"é{control}31m"
    group = zarr.create_group(tmp_path, attributes={word: word})
    edit(tmp_path / "zarr.json")
    group.create_array(word, data=np.array([word, ""], "T"), dimension_names=[word], fill_value=word)
    group.create_array("fixed", data=np.array([word]))
    group.create_array("record", shape=(1,), dtype=[(word, "u1")])
    group.create_array("codec", shape=(1,), dtype="u1")
    edit(tmp_path / "codec/zarr.json", codecs=[{"name": "bytes"}, {"name": word}])
    printed = [command("cat", tmp_path / name).decode() for name in (word, "fixed")]
    assert [json.loads(text.split("\n")[0]) for text in printed] == [word, word]
    printed.append(command("attrs", tmp_path).decode())
    assert json.loads(printed[-1]) == {word: word}
    for name in ("", word, "record", "codec"):
        printed += [command("info", tmp_path / name, *form).decode() for form in ([], ["--json"])]
    (tmp_path / word / "c/0").write_bytes(b"cut")
    printed += [command("check", tmp_path, status=1, prints=True), command("cat", tmp_path / word, status=1)]
    assert [text for text in printed if control in text or "31m" not in text] == []


def test_bytes_that_are_not_utf8_are_escaped(command, tmp_path):
    zarr.create_group(tmp_path).create_array("a", shape=(1,), dtype="u1")
    (tmp_path / "a").rename(tmp_path / "a\udc9b\udcc3")
    assert r"a\udc9b\udcc3" in command("info", tmp_path).decode()
    assert r"a\udc9b\udcc3" in command("attrs", tmp_path / "a\udc9b\udcc3/b", status=1)


@pytest.mark.parametrize("verb", ["info", "check", "consolidate"])
def test_a_closed_lost_and_found_is_skipped_with_one_warning(tmp_path, verb):
    zarr.create_group(tmp_path).create_array("a", data=np.ones(3))
    closed = tmp_path / "lost+found"
    closed.mkdir(mode=0)
    unprivileged = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    skipped = subprocess.run([*unprivileged, PROGRAM, verb, tmp_path], capture_output=True)
    closed.chmod(0o700)
    closed = closed.rename(tmp_path / "private")
    closed.chmod(0)
    refused = subprocess.run([*unprivileged, PROGRAM, verb, tmp_path], capture_output=True)
    closed.chmod(0o700)
    assert (skipped.returncode, skipped.stderr.count(b"\n")) == (0, 1) and b"warning: lost+found" in skipped.stderr
    assert refused.returncode == 1 and b"private" in refused.stderr
