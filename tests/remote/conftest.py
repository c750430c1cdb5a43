import contextlib
import itertools
import sys
from pathlib import Path

import pytest
import servers
import zarr
from client import Client, Clock
from proxy import Proxy

sys.path.append(str(Path(__file__).parent.parent / "safety"))
servers.isolate()
PREFIXES = itertools.count()


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with servers.minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def s3(minio):
    return minio.client()


@pytest.fixture
def proxy(minio):
    with contextlib.closing(Proxy(minio)) as proxy:
        yield proxy


@pytest.fixture
def clock(tmp_path):
    return Clock(tmp_path / "clock")


class Place:
    """A new prefix in the public bucket, as the peers see it."""

    def __init__(self, minio, s3):
        self.minio, self.s3 = minio, s3
        self.prefix = f"store{next(PREFIXES)}.zarr"
        self.url = f"s3://{servers.PUBLIC}/{self.prefix}"

    def peer(self, path="", mode="r", **options):
        return zarr.open(f"{self.url}/{path}", mode=mode, storage_options=self.minio.storage_options(), **options)

    def keys(self):
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=servers.PUBLIC, Prefix=f"{self.prefix}/")
        return {item["Key"].removeprefix(f"{self.prefix}/") for page in pages for item in page.get("Contents", [])}

    def get(self, key):
        return self.s3.get_object(Bucket=servers.PUBLIC, Key=f"{self.prefix}/{key}")["Body"].read()

    def put(self, values):
        self.minio.put_all({f"{self.prefix}/{key}": value for key, value in values.items()})


@pytest.fixture
def place(minio, s3):
    return Place(minio, s3)


@pytest.fixture
def connect(place):
    """Starts a client of a server, with the place open unless another URL is given."""
    with contextlib.ExitStack() as clients:

        def connect(server, environment=None, program="client", **options):
            client = clients.enter_context(contextlib.closing(Client(server.environment(**environment or {}), program)))
            client.call("open_store", **{"url": place.url, **options})
            return client

        yield connect
