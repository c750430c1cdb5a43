"""Directories, memory, zip archives and servers."""

import datetime
import gc
import os
import pickle
import zipfile

import numpy as np
import pytest
import servers
import xarray
import zarr
import zarrh
from zarr.core.sync import sync
from zarrh.storage import LocalStore, MemoryStore, RemoteStore, ZipStore

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_a_path_into_a_group_keeps_that_groups_consolidated_metadata_current(location):
    zarrh.create_array(**location, name="sub/a", data=[1, 2], dimension_names=["x"])
    zarrh.consolidate_metadata(**location)
    inner = zarrh.open_array(**location | {"store": location["store"] + "/sub/a/"})
    pickle.loads(pickle.dumps(inner)).append([3])
    assert inner.path == "" and inner.refresh().shape == (3,)
    assert xarray.open_zarr(**location, group="sub").a.values.tolist() == [1, 2, 3]


@pytest.mark.parametrize("path", ["to-array", "to-group/a", "root/sub/linked", "./root/sub/linked", "to-group/linked"])
def test_so_does_a_path_with_links(tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    for store, name in [("root", "sub/a"), ("elsewhere", None)]:
        zarr.create_array(store, name=name, data=np.array([1, 2]))
    for link, target in {"to-array": "root/sub/a", "to-group": "root/sub", "root/sub/linked": "elsewhere"}.items():
        os.symlink(tmp_path / target, link)
    zarr.consolidate_metadata("root")
    pickle.loads(pickle.dumps(zarrh.open_array(path))).append([3])
    assert zarr.open_consolidated("root")["sub/linked" if "linked" in path else "sub/a"][:].tolist() == [1, 2, 3]


def test_so_does_a_path_through_a_folder_that_is_no_group(location):
    """A .zmetadata can list an array whose parent has no .zgroup."""
    zarr.create_array(**location, name="plain/a", data=np.array([1, 2]), zarr_format=2)
    root = zarr.consolidate_metadata(zarr.open_group(**location).store)
    sync(root.store.delete("plain/.zgroup"))
    zarrh.open_array(**location | {"store": location["store"] + "/plain/a"}).append([3])
    assert zarr.open_consolidated(**location)["plain/a"][:].tolist() == [1, 2, 3]


def test_a_new_node_joins_the_group_above_its_missing_parent(location):
    zarr.consolidate_metadata(zarr.create_group(**location).store)
    zarrh.create_array(**location | {"store": location["store"] + "/new/a"}, data=[1, 2])
    assert zarr.open_consolidated(**location)["new/a"][:].tolist() == [1, 2]


def test_a_pickle_outlasts_a_change_of_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    array = zarrh.create_array(os.fsdecode(b"caf\xe9/./a"), data=[1, 2])
    monkeypatch.chdir("/")
    assert pickle.loads(pickle.dumps(array))[:].tolist() == array[:].tolist() == [1, 2]


def test_closing_a_store_closes_what_is_in_it(tmp_path):
    with LocalStore(tmp_path) as store:
        dataset = zarrh.create_dataset(store, {"t": "i8"})
        array, group = zarrh.open_array(store, path="t"), zarrh.open_group(store)
    for action in (
        lambda: array[:],
        lambda: array.shape,
        lambda: list(group),
        lambda: dataset["t"][:],
        dataset.refresh,
    ):
        with pytest.raises(ValueError, match="closed"):
            action()
    store.close()


def test_an_array_keeps_its_store_alive():
    variable = zarrh.create_dataset(MemoryStore(), {"t": "i8"})["t"]
    gc.collect()
    assert variable[:].tolist() == []


def test_an_archive_is_written_whole_or_not_at_all(tmp_path):
    path = tmp_path / "a.zip"
    with ZipStore(path, mode="w") as store:
        array = zarrh.open_group(store).create_array("x", data=[1, 2])
        array.append([3])
        with pytest.raises(TypeError, match="one process"):
            pickle.dumps(array)
    with pytest.raises(ZeroDivisionError), ZipStore(path, mode="a") as store:
        zarrh.open_group(store)["x"].append([1 + len(zarrh.open_group(store)["x"].append([4])) / 0])
    assert zipfile.ZipFile(path).testzip() is None
    assert zarr.open_array(zarr.storage.ZipStore(path), path="x", mode="r")[:].tolist() == [1, 2, 3]
    assert pickle.loads(pickle.dumps(zarrh.open(path)["x"]))[:].tolist() == [1, 2, 3]
    with pytest.raises(PermissionError, match="ZipStore"):
        zarrh.open_group(path, mode="w")
    zarrh.open_array(ZipStore(path, mode="a"), path="x").append([4])
    gc.collect()
    assert zarrh.load(path, "x").tolist() == [1, 2, 3, 4]


def test_a_web_server_and_an_archive_on_it_are_read(minio, bucket_url, tmp_path):
    root = zarr.open_group(bucket_url, storage_options=minio.storage_options())
    root.create_array("a b", data=np.arange(100), chunks=(10,), shards=(50,))
    zarr.consolidate_metadata(root.store)
    url = bucket_url.replace("s3:/", minio.endpoint)
    assert list(zarrh.open(url)) == ["a b"] and zarrh.open(url)["a b"].oindex[[99, 3]].tolist() == [99, 3]
    with pytest.raises(PermissionError):
        zarrh.open(url)["a b"][0] = 1
    with pytest.raises(FileNotFoundError) as raised:
        zarrh.open_array(f"{url}/nothing?signature=secret")
    assert "secret" not in str(raised.value)
    with zarr.storage.ZipStore(tmp_path / "a.zip", mode="w") as store:
        zarr.create_array(store, data=np.arange(5))
    minio.put_all({"an archive.zip": (tmp_path / "a.zip").read_bytes()})
    assert zarrh.load(f"{minio.endpoint}/{servers.PUBLIC}/an%20archive.zip").tolist() == list(range(5))


def test_s3_takes_fsspecs_options_and_renewed_credentials(minio, monkeypatch):
    url, calls = f"s3://{servers.PRIVATE}/keys.zarr", []
    endpoint = {"client_kwargs": {"endpoint_url": minio.endpoint}}

    def credentials():
        calls.append(1)
        key = servers.ACCESS_KEY if len(calls) > 1 else "withdrawn"
        expiry = datetime.datetime.now(datetime.UTC) + datetime.timedelta(hours=1)
        return {"AccessKeyId": key, "SecretAccessKey": servers.SECRET_KEY, "Expiration": expiry.isoformat()}

    zarrh.create_array(url, data=[1, 2], storage_options=endpoint)
    assert zarrh.load(url, storage_options={"credentials": credentials, **endpoint}).tolist() == [1, 2]
    assert len(calls) == 2
    with pytest.raises(PermissionError, match="ZeroDivisionError"):
        zarrh.load(url, storage_options={"credentials": lambda: 1 / 0, **endpoint})
    with pytest.raises(PermissionError):
        zarrh.load(url, storage_options={"anon": True, **endpoint})
    with pytest.raises(TypeError, match="endpoint"):
        RemoteStore(url, storage_options={"endpoint": minio.endpoint})


def test_a_profile_is_never_taken_for_anonymous(minio, tmp_path, monkeypatch):
    url = f"s3://{servers.PRIVATE}/profile.zarr"
    zarr.create_array(url, data=np.arange(2), storage_options=minio.storage_options())
    (tmp_path / "config").write_text(
        f"[profile lab]\naws_access_key_id = {servers.ACCESS_KEY}\naws_secret_access_key = {servers.SECRET_KEY}\n"
    )
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    for name, value in {"CONFIG_FILE": tmp_path / "config", "PROFILE": "lab", "ENDPOINT_URL": minio.endpoint}.items():
        monkeypatch.setenv(f"AWS_{name}", str(value))
    monkeypatch.setenv("PATH", f"{servers.DEPS}/aws/bin")
    assert zarrh.load(url).tolist() == [0, 1]
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(PermissionError, match="aws"):
        zarrh.load(url)
