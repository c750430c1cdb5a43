"""Real S3 servers on loopback, and the environment in which a client reaches nothing else."""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import botocore.config
import botocore.session

DEPS = Path(os.environ.get("DEPS", Path.home() / ".cache/zarr.h"))
PROGRAMS = DEPS / "s3-servers/bin"
LIBCURLS = {"the system's": "", "8.18": str(DEPS / "curl-8.18/lib"), "the peers'": f"{sys.prefix}/lib"}
"""For LD_LIBRARY_PATH."""
ACCESS_KEY = "GK" + "0123456789ab" * 2
SECRET_KEY = "5ec2e7" * 10 + "5ec2"
"""Dummies, in the form that Garage asks for."""
PRIVATE, PUBLIC = "private", "public"
"""Buckets. Anyone may read and write the second."""
CLOUD_VARIABLES = ("AWS_", "AZURE_", "GOOGLE_", "CLOUDSDK_", "STORAGE_EMULATOR_", "ZARR_CREDENTIAL_")


def isolate() -> None:
    """Takes real keys, settings and proxies away from this process and its children."""
    for name in [
        name for name in os.environ if name.upper().startswith(CLOUD_VARIABLES) or name.lower().endswith("_proxy")
    ]:
        del os.environ[name]
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ACCESS_KEY_ID=ACCESS_KEY,
        AWS_SECRET_ACCESS_KEY=SECRET_KEY,
        AWS_REGION="us-east-1",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    )


RESERVATIONS: list[socket.socket] = []


def reserve_port() -> int:
    """It stays bound while this process lasts, so Linux gives it to nobody else. A server that sets SO_REUSEADDR may
    still listen on it."""
    RESERVATIONS.append(reservation := socket.socket())
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    return reservation.getsockname()[1]


@dataclass
class Server:
    port: int

    @property
    def endpoint(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def environment(self, **others: str) -> dict[str, str]:
        return {**os.environ, "AWS_ENDPOINT_URL": self.endpoint, **others}

    def storage_options(self) -> dict[str, str]:
        """For s3fs."""
        return {"endpoint_url": self.endpoint, "key": ACCESS_KEY, "secret": SECRET_KEY}

    def client(self, service: str = "s3") -> Any:  # noqa: ANN401
        config = botocore.config.Config(retries={"total_max_attempts": 1})
        return botocore.session.get_session().create_client(
            service, "us-east-1", endpoint_url=self.endpoint, config=config
        )

    def put_all(self, values: dict[str, bytes]) -> None:
        """Stores values in the public bucket."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            for key, value in values.items():
                connection.request("PUT", f"/{PUBLIC}/{quote(key)}", value)
                answer = connection.getresponse()
                assert answer.read() == b"" and answer.status == 200


def await_truth(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def await_success(attempt: Callable[[], object], process: subprocess.Popen[bytes] | None = None) -> None:
    deadline = time.monotonic() + 120
    while True:
        try:
            attempt()
            return
        except Exception:
            if (process is not None and process.poll() is not None) or time.monotonic() > deadline:
                raise
            time.sleep(0.1)


@contextlib.contextmanager
def running(command: list[str | Path], log: Path, **variables: str) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("wb") as out:
        process = subprocess.Popen(command, env={**os.environ, **variables}, stdout=out, stderr=out)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def minio(folder: Path, **more_settings: str) -> Iterator[Server]:
    server = Server(reserve_port())
    address = f"127.0.0.1:{server.port}"
    command = [PROGRAMS / "minio", "server", "--address", address, "--certs-dir", folder / "certs", "--quiet"]
    settings = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CALLHOME_ENABLE": "off"}
    settings |= {"MINIO_ROOT_USER": ACCESS_KEY, "MINIO_ROOT_PASSWORD": SECRET_KEY, "MINIO_DOMAIN": "localhost"}
    # It sizes its queue by the machine's memory, and answers 503 beyond that.
    settings |= {"MINIO_API_REQUESTS_MAX": "1000", "MINIO_SCANNER_SPEED": "slowest"} | more_settings
    with running([*command, folder / "data"], folder / "minio.log", **settings) as process:
        s3 = server.client()
        await_success(lambda: s3.create_bucket(Bucket=PRIVATE), process)
        s3.create_bucket(Bucket=PUBLIC)
        resources = [f"arn:aws:s3:::{PUBLIC}", f"arn:aws:s3:::{PUBLIC}/*"]
        everyone = {"Effect": "Allow", "Principal": "*", "Action": "s3:*", "Resource": resources}
        s3.put_bucket_policy(Bucket=PUBLIC, Policy=json.dumps({"Version": "2012-10-17", "Statement": [everyone]}))
        yield server


@contextlib.contextmanager
def garage(folder: Path) -> Iterator[Server]:
    server, rpc = Server(reserve_port()), f"127.0.0.1:{reserve_port()}"
    (folder / "garage.toml").write_text(
        f'metadata_dir = "{folder}/meta"\ndata_dir = "{folder}/data"\nreplication_factor = 1\n'
        f'rpc_bind_addr = "{rpc}"\nrpc_public_addr = "{rpc}"\nrpc_secret = "{SECRET_KEY}"\n'
        f'[s3_api]\ns3_region = "us-east-1"\napi_bind_addr = "127.0.0.1:{server.port}"\n'
    )
    program = [PROGRAMS / "garage", "-c", folder / "garage.toml"]

    def command(*arguments: str) -> str:
        return subprocess.run([*program, *arguments], check=True, capture_output=True, text=True).stdout

    with running([*program, "server"], folder / "garage.log") as process:
        await_success(lambda: command("status"), process)
        command("layout", "assign", "-z", "here", "-c", "1G", command("node", "id", "-q").split("@")[0])
        command("layout", "apply", "--version", "1")
        command("key", "import", "--yes", ACCESS_KEY, SECRET_KEY)
        command("key", "allow", "--create-bucket", ACCESS_KEY)
        await_success(lambda: server.client().create_bucket(Bucket=PRIVATE), process)
        yield server
