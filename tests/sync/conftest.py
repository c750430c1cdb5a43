import contextlib
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parent.parent / "remote"))
import servers
from proxy import Proxy

servers.isolate()


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with servers.minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def proxy(minio):
    with contextlib.closing(Proxy(minio)) as proxy:
        yield proxy


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
