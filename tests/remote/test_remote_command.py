"""The zarr command on s3:// and http:// paths, with zarr-python on the other side."""

import os
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
import zarr
from proxy import answer
from servers import PUBLIC

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")
VALUES = np.arange(60 * 50, dtype="<i4").reshape(60, 50)


@pytest.fixture
def command(proxy):
    """Returns the output, or for a failure the message. Every request goes through the proxy."""

    def run(*arguments, stdin=b"", status=0, warns=False):
        program = Path(os.environ.get("BUILD", "build"), "zarr")
        result = subprocess.run(
            [program, *map(str, arguments)], input=stdin, capture_output=True, env=proxy.environment(), timeout=120
        )
        assert result.returncode == status, result.stderr
        return result.stderr.decode() if status or warns else result.stdout

    return run


@pytest.fixture
def folder(tmp_path):
    group = zarr.create_group(tmp_path / "from", attributes={"title": "é"})
    group.create_array("sub dir/é", data=VALUES, chunks=(5, 25), shards=(10, 50))
    group.create_array("unwritten", shape=(4,), dtype="u1", chunks=(1,))
    zarr.consolidate_metadata(tmp_path / "from")
    return tmp_path / "from"


def test_an_array_on_s3(command, place):
    place.peer(mode="w", zarr_format=2)
    command("consolidate", place.url)
    url = f"{place.url}/a b/c+d"
    command("create", url, "--shape", "0,50", "--dtype", "int32", "--chunks", "7,50")
    command("append", url, stdin=VALUES.tobytes())
    command("write", url, "--region", "0,0", stdin=bytes([9, 0, 0, 0]))
    command("resize", url, "--shape", "59,50")
    command("attrs", url, "--set", "units", '"m"')
    array = place.peer(use_consolidated=True)["a b/c+d"]
    assert (array.metadata.zarr_format, dict(array.attrs), array[0, 0]) == (2, {"units": "m"}, 9)
    assert np.array_equal(array[1:], VALUES[1:59])
    assert command("tail", f"{url}/", "--rows", 1, "--raw", "--anonymous") == VALUES[58].tobytes()
    assert command("info", place.url).decode().splitlines()[1:] == ["  a b/", "    c+d  int32 [59, 50]"]
    place.put({"a b/c+d/3.0": b"damaged"})
    assert "a b/c+d/3.0: " in command("check", place.url, status=1)


def test_copies_to_s3_and_back_over_http(command, place, proxy, folder, tmp_path):
    command("copy", folder, place.url)
    assert np.array_equal(place.peer(use_consolidated=True)["sub dir/é"][:], VALUES)
    assert place.keys() == {str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file()}
    command("copy", f"{place.url}/sub dir/é", f"{place.url}/again", "--chunks", "60,10", "--codec", "gzip")
    assert np.array_equal(place.peer(use_consolidated=True)["again"][:], VALUES)
    web = f"{proxy.endpoint}/{PUBLIC}/{place.prefix}"
    assert command("cat", f"{web}/sub%20dir/%C3%A9", "--raw") == VALUES.tobytes()
    assert command("info", f"{web}/sub%20dir/").decode().splitlines()[1:] == ["  é  int32 [60, 50]"]
    assert command("check", web).startswith(b"no damage in 11 stored chunks or shards\n")
    for zarr_format in (2, 3):
        command("copy", web, tmp_path / f"v{zarr_format}", "--format", zarr_format)
        assert np.array_equal(zarr.open_group(tmp_path / f"v{zarr_format}")["sub dir/é"][:], VALUES)
    assert "only be read" in command("attrs", web, "--set", "a", "1", status=1)
    message = command("cat", f"{web}/absent?token=secret".replace("://", "://me:secret@"), status=1)
    assert "secret" not in message


def test_a_dataset_on_s3_and_over_http(command, place, proxy):
    place.peer(mode="w")
    url, web = f"{place.url}/site/log", f"{proxy.endpoint}/{PUBLIC}/{place.prefix}/site/log"
    command(
        "create", url, "--columns", "time:int64,temp:float32", "--units", "time=days since 2024-01-01", "--chunks", 2
    )
    command("append", url, "--csv", "--at", 0, stdin=b"time,temp\n0,1\n1,2\n2,3\n")
    command("trim", url, "--keep", 1)
    np.testing.assert_array_equal(place.peer()["site/log/temp"][:], [np.nan, np.nan, 3])
    for path in (url, web):
        assert command("cat", path, "--csv", "--from", "2024-01-03") == b"time,temp\n2,3\n"
        assert b"a dataset of 3 rows" in command("info", path)
        assert command("check", path).startswith(b"no damage")


def test_a_403_names_the_flag_for_it(command, place, proxy, folder):
    command("copy", folder, place.url)
    proxy.rule = lambda request, forward: (
        answer(403, "AccessDenied") if request.matches(r"GET .*/unwritten/c/") else forward(request)
    )
    url = f"{proxy.endpoint}/{PUBLIC}/{place.prefix}/unwritten"
    assert "--forbidden-is-absent" in command("cat", url, status=1)
    assert command("cat", url, "--raw", "--forbidden-is-absent") == bytes(4)


def test_a_copy_to_s3_resumes(command, place, proxy, folder):
    stored = []

    def refuse_one(request, forward):
        return answer(403, "AccessDenied") if request.matches(r"PUT .*/c/3/0") else forward(request)

    def note_chunks(request, forward):
        if request.matches(r"PUT .*/c/\d"):
            stored.append(request.target[-3:])
        return forward(request)

    proxy.rule = refuse_one
    assert "c/3/0: " in command("copy", folder, place.url, status=1)
    missing = {f"{row}/0" for row in range(6) if f"sub dir/é/c/{row}/0" not in place.keys()}
    assert 0 < len(missing) < 6 and not any(key.endswith("zarr.json") for key in place.keys())
    proxy.rule = note_chunks
    command("copy", folder, place.url)
    assert set(stored) == missing and np.array_equal(place.peer()["sub dir/é"][:], VALUES)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("{url}/sub dir/é", "{url}/sub dir//é"),
        ("{url}//sub dir/./é/", "{url}/sub dir"),
        ("{url}/sub dir", "{capitals}/sub dir"),
        ("{web}/sub%20dir/%C3%A9", "{url}/sub dir/é"),
        ("{web}/sub%20dir/%C3%A9", "{url}"),
        ("{web}", "{url}/sub dir"),
    ],
)
def test_overwrite_never_deletes_its_own_source(command, place, proxy, folder, source, target):
    command("copy", folder, place.url)
    keys = place.keys()
    names = {"url": place.url, "capitals": f"S3{place.url[2:]}", "web": f"{proxy.endpoint}/{PUBLIC}/{place.prefix}"}
    paths = source.format(**names), target.format(**names)
    assert "within each other" in command("copy", *paths, "--overwrite", status=1)
    assert place.keys() == keys and np.array_equal(place.peer()["sub dir/é"][:], VALUES)


def test_an_array_that_cannot_be_decoded_is_copied_from_a_web_server(command, place, proxy, tmp_path):
    metadata = b'{"zarr_format": 2, "shape": [3, 2], "chunks": [2, 2], "dtype": "<i4", "order": "C", '
    files = {".zarray": metadata + b'"fill_value": 0, "filters": null, "compressor": {"id": "lzma"}}', "1.0": b"packed"}
    place.put(files)
    command("copy", f"{proxy.endpoint}/{PUBLIC}/{place.prefix}", tmp_path / "to")
    assert {file.name: file.read_bytes() for file in (tmp_path / "to").iterdir()} == files


def test_a_copy_from_a_bucket_that_refuses_to_list(command, place, proxy, folder, tmp_path):
    command("copy", folder, place.url)
    proxy.rule = lambda request, forward: (
        answer(403, "AccessDenied") if request.matches(r"GET .*list-type=") else forward(request)
    )
    assert "refuses a listing" in command("copy", place.url, tmp_path / "to", warns=True)
    assert np.array_equal(zarr.open_group(tmp_path / "to")["sub dir/é"][:], VALUES)


def test_a_zip_archive_on_a_server(command, place, proxy, folder, tmp_path):
    command("copy", folder, tmp_path / "a.zip")
    place.put({"a b.zip": (tmp_path / "a.zip").read_bytes()})
    for url in (f"{place.url}/a b.zip/sub dir/é", f"{proxy.endpoint}/{PUBLIC}/{place.prefix}/a%20b.zip/sub%20dir/é"):
        assert command("cat", url, "--raw") == VALUES.tobytes()
    assert "only be read" in command("copy", folder, f"{place.url}/b.zip", status=1)


def test_a_deflated_entry_on_a_server_comes_in_one_request(command, place, proxy, tmp_path):
    values = np.random.default_rng(3).integers(0, 256, 3 << 20, np.uint8)
    with zarr.storage.ZipStore(tmp_path / "a.zip", mode="w", compression=zipfile.ZIP_DEFLATED) as store:
        zarr.create_array(store, data=values, chunks=values.shape, compressors=None)
    place.put({"a.zip": (tmp_path / "a.zip").read_bytes()})
    assert command("cat", f"{place.url}/a.zip", "--raw") == values.tobytes()
    assert proxy.count() <= 5  # The directory, and a header and the data of two entries.
