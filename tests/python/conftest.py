"""These tests use the installed package, and need only this folder and tests/remote."""

import contextlib
import itertools
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parent.parent / "remote"))
import servers  # noqa: E402
from proxy import Proxy  # noqa: E402

servers.isolate()
NUMBERS = itertools.count()


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with servers.minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def proxy(minio):
    with contextlib.closing(Proxy(minio)) as proxy:
        yield proxy


@pytest.fixture
def bucket_url():
    return f"s3://{servers.PUBLIC}/store{next(NUMBERS)}.zarr"


@pytest.fixture(params=["directory", "s3"])
def location(request, tmp_path, bucket_url):
    """The arguments that open a new store, in zarrh and in zarr-python alike."""
    if request.param == "directory":
        return {"store": str(tmp_path / "store.zarr")}
    return {"store": bucket_url, "storage_options": request.getfixturevalue("minio").storage_options()}
