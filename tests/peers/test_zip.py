"""Zip archives through the command: those that other programs write, and ours in their hands."""

import io
import os
import struct
import subprocess
import zipfile
import zlib

import numpy as np
import pytest
import tensorstore
import zarr
from test_command import snapshot

VALUES = np.arange(40 * 30, dtype="<i4").reshape(40, 30)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    zarr.create_group(folder).create_array("é x/a", data=VALUES, chunks=(10, 10), shards=(20, 30), compressors=None)
    return {str(file.relative_to(folder)): file.read_bytes() for file in sorted(folder.rglob("*")) if file.is_file()}


class Pipe(io.BytesIO):
    """zipfile cannot go back in this, and so writes data descriptors."""

    def seek(self, *_):
        raise OSError


def unmarked(encoding, with_unicode=False):
    """Entries that do not say how their names are encoded, or only in Info-ZIP's extra field."""

    class Entry(zipfile.ZipInfo):
        def __init__(self, name):
            super().__init__(name)
            field = struct.pack("<BI", 1, zlib.crc32(name.encode(encoding))) + name.encode()
            self.extra = struct.pack("<HH", 0x7075, len(field)) + field if with_unicode else b""

        def _encodeFilenameFlags(self):  # noqa: N802
            return self.filename.encode(encoding), self.flag_bits

    return Entry


def pack(files, name=lambda key: key, into=io.BytesIO, comment=b"", system=3, kind=zipfile.ZipInfo, **options):
    out = into()
    with zipfile.ZipFile(out, "w", **options) as archive:
        archive.comment = comment
        for key, value in files.items():
            entry = kind(name(key))
            entry.create_system = system
            archive.writestr(entry, value, archive.compression)
    return out.getvalue()


def pack_as_zip64(files):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 10)
        packed = pack(files, compression=zipfile.ZIP_DEFLATED)
    assert b"PK\6\6" in packed
    return packed


def pack_with_duplicates(files):
    with pytest.warns(UserWarning, match="Duplicate"):
        return pack({f"?{key}": b"old" for key in files} | files, name=lambda key: key.lstrip("?"))


def pack_as_macos(files):
    forks = {f"__MACOSX/s.zarr/._{index}": b"x" for index in range(2)} | {".DS_Store": b"x", "s.zarr/": b""}
    entries = forks | {f"s.zarr/{key}": value for key, value in files.items()}
    return pack(entries, into=Pipe, kind=unmarked("utf-8"), compression=zipfile.ZIP_DEFLATED)


WRITERS = {
    "stored": pack,
    "deflated": lambda files: pack(files, compression=zipfile.ZIP_DEFLATED),
    "descriptors": lambda files: pack(files, into=Pipe, compression=zipfile.ZIP_DEFLATED),
    "zip64": pack_as_zip64,
    "duplicates": pack_with_duplicates,
    "enclosed": lambda files: pack(files, name=lambda key: f"home/s.zarr/{key}"),
    "macos": pack_as_macos,
    "unicode fields": lambda files: pack(files, system=0, kind=unmarked("cp1252", with_unicode=True)),
    "dots": lambda files: pack(files, name=lambda key: f"./{key}"),
    "backslashes": lambda files: pack(files, name=lambda key: key.replace("/", "\\"), system=0),
    "comment": lambda files: pack(files, comment=b"not the end: PK\5\6" + bytes(30)),
    "padded": lambda files: pack(files) + bytes(100),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_an_archive_is_read_and_updated(command, files, tmp_path, writer):
    path = tmp_path / "a.zip"
    path.write_bytes(WRITERS[writer](files))
    assert command("cat", path / "é x/a", "--raw", "--region", "15:25,7") == VALUES[15:25, 7].tobytes()
    assert command("info", path).decode().splitlines()[1:] == ["  é x/", "    a  int32 [40, 30]"]
    command("append", path / "é x/a", "--no-sync", stdin=VALUES[:3].tobytes())
    assert command("cat", path / "é x/a", "--raw") == VALUES.tobytes() + VALUES[:3].tobytes()
    assert list(tmp_path.iterdir()) == [path]
    if writer == "comment":
        assert path.read_bytes().endswith(b"PK\5\6" + bytes(30))
        return  # zipfile takes the comment for the end.
    with zipfile.ZipFile(path) as archive:
        assert archive.testzip() is None and len(set(archive.namelist())) == len(archive.namelist())
    root = {"enclosed": "home/s.zarr/", "macos": "s.zarr/"}.get(writer, "")
    with zarr.storage.ZipStore(path, mode="r") as store:
        assert np.array_equal(zarr.open_array(store, path=f"{root}é x/a", mode="r")[:40], VALUES)


@pytest.mark.parametrize("field", [b"\5\0\1crc!", b"\6\0\1crc!x", b"\0\0", b"\xff\xff\1"])
def test_a_unicode_field_that_is_stale_or_cut_is_ignored(command, files, tmp_path, field):
    def entry(name):
        made = zipfile.ZipInfo(name)
        made.extra = b"up" + field
        return made

    (tmp_path / "a.zip").write_bytes(pack(files, kind=entry))
    assert command("cat", tmp_path / "a.zip/é x/a", "--raw") == VALUES.tobytes()


def test_a_name_in_a_code_page_is_not_guessed(command, files, tmp_path):
    path = tmp_path / "a.zip"
    path.write_bytes(pack(files, system=0, kind=unmarked("cp437")))
    assert "code page" in command("cat", path / "é x/a", status=1)
    assert command("cat", path / os.fsdecode("é x/a".encode("cp437")), "--raw") == VALUES.tobytes()


def test_an_enclosing_folder_in_a_code_page_keeps_its_bytes(command, files, tmp_path):
    path = tmp_path / "a.zip"
    inner = {key.replace("é x", "x"): value for key, value in files.items()}
    path.write_bytes(pack(inner, name=lambda key: f"é/{key}", system=0, kind=unmarked("cp437")))
    command("append", path / "x/a", "--no-sync", stdin=VALUES.tobytes())
    with zarr.storage.ZipStore(path, mode="r") as store:
        assert np.array_equal(zarr.open_array(store, path="é/x/a", mode="r")[:], np.concatenate([VALUES, VALUES]))


@pytest.mark.parametrize("options", ["-r", "-r -0", "-r -fz", "-r -fd -9"])
def test_info_zip(command, files, tmp_path, options):
    for key, value in files.items():
        (tmp_path / "s.zarr" / key).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "s.zarr" / key).write_bytes(value)
    subprocess.run(["zip", "-q", *options.split(), "a.zip", "s.zarr"], cwd=tmp_path, check=True)
    for inner in ("s.zarr/é x/a", "é x/a"):
        assert command("cat", tmp_path / "a.zip" / inner, "--raw") == VALUES.tobytes()


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_the_peers_open_our_archive(command, tmp_path, zarr_format):
    path, again = tmp_path / "a.zip", tmp_path / "b.zip"
    for archive in (path, again):
        command(
            "create", archive / "g/é", "--shape", "0,30", "--dtype", "int32", "--chunks", "7,9", "--format", zarr_format
        )
        command("append", archive / "g/é", stdin=VALUES.tobytes())
    assert path.read_bytes() == again.read_bytes()
    subprocess.run(["unzip", "-tq", path], check=True, capture_output=True)
    with zarr.storage.ZipStore(path, mode="r") as store:
        assert np.array_equal(zarr.open_group(store, mode="r")["g/é"][:], VALUES)
    kvstore = {"driver": "zip", "base": f"file://{path}", "path": "g/é/"}
    opened = tensorstore.open({"driver": "zarr3" if zarr_format == 3 else "zarr", "kvstore": kvstore}).result()
    assert np.array_equal(opened.read().result(), VALUES)


def test_more_entries_than_16_bits_count(command, files, tmp_path):
    path = tmp_path / "a.zip"
    path.write_bytes(pack(files | {f"other/{index}": b"" for index in range(2**16)}))
    command("attrs", path, "--set", "n", "1", "--no-sync")
    with zipfile.ZipFile(path) as archive:
        assert len(archive.namelist()) == len(files) + 2**16
    assert command("cat", path / "é x/a", "--raw") == VALUES.tobytes()


def flip(packed, at):
    return packed[:at] + bytes([packed[at] ^ 1]) + packed[at + 1 :]


def set_field(packed, offset, value):
    """Changes 16 bits in the directory's record of the second shard."""
    at = packed.rindex("é x/a/c/1/0".encode()) - 46 + offset
    return packed[:at] + struct.pack("<H", value) + packed[at + 2 :]


SHARD = "é x/a/c/1/0"
FAULTS = {
    "fails its CRC": lambda files: flip(packed := pack(files), packed.index(files[SHARD]) + 50),
    "deflate stream": lambda files: set_field(pack(files), 10, zipfile.ZIP_DEFLATED),
    "header is damaged": lambda files: flip(packed := pack(files), packed.index(SHARD.encode()) + 5),
    "sizes contradict": lambda files: set_field(pack(files), 24, 1),
    "encrypted": lambda files: set_field(pack(files), 8, 1),
    "bzip2": lambda files: set_field(pack(files), 10, zipfile.ZIP_BZIP2),
    "symbolic link": lambda files: set_field(pack(files), 40, 0o120777),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_bad_entry_is_named_and_never_fill(command, files, tmp_path, words):
    (tmp_path / "a.zip").write_bytes(FAULTS[words](files))
    message = command("cat", tmp_path / "a.zip/é x/a", status=1)
    assert f"{SHARD}: " in message and words in message
    assert command("cat", tmp_path / "a.zip/é x/a", "--raw", "--region", ":20") == VALUES[:20].tobytes()
    assert words in command("copy", tmp_path / "a.zip", tmp_path / "b.zip", status=1)
    assert list(tmp_path.iterdir()) == [tmp_path / "a.zip"]


def test_check_finds_a_name_that_was_damaged_in_the_directory(command, files, tmp_path):
    packed = pack(files)
    (tmp_path / "a.zip").write_bytes(flip(packed, packed.rindex(SHARD.encode()) + 7))
    assert "header is damaged" in command("check", tmp_path / "a.zip", status=1, prints=True)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda packed: packed[:-30], "end is missing"),
        (lambda packed: b"just some text, and no archive", "not a zip archive"),
        (lambda packed: packed[100:], "directory is damaged"),
        (lambda packed: bytes(100) + packed, "something comes before"),
        (lambda packed: packed[:-18] + b"\1" + packed[-17:], "several parts"),
        (lambda packed: set_field(packed, 8, 1), "encrypted"),
    ],
)
def test_what_cannot_be_kept_is_not_changed(command, files, tmp_path, change, words):
    (tmp_path / "a.zip").write_bytes(change(pack(files)))
    before = snapshot(tmp_path)
    assert words in command("create", tmp_path / "a.zip/b", "--shape", "1", "--dtype", "int8", status=1)
    assert snapshot(tmp_path) == before


def test_no_entry_leads_out_of_a_copy(command, files, tmp_path):
    (tmp_path / "a.zip").write_bytes(pack(files | {f"../{key}": value for key, value in files.items()}))
    command("copy", tmp_path / "a.zip", tmp_path / "out/copy")
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["copy"]


def test_a_refusal_leaves_no_archive(command, tmp_path):
    assert "no such zip archive" in command("info", tmp_path / "a.zip", status=1)
    assert "no array" in command("append", tmp_path / "a.zip/a", status=1)
    assert snapshot(tmp_path) == {}
