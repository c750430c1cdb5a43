"""HTTPS: what is verified, and the event loops that threads share so that few of them parse the CA bundle."""

import contextlib
import ssl
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
from client import Failure
from proxy import Hold, Proxy, Trap, answer, unreliable
from servers import LIBCURLS, PUBLIC

VALUES = np.arange(64 * 500).reshape(64, 500)


def certified_proxy(minio, folder, names):
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    folder.mkdir()
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test".split()
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*make, "-addext", f"subjectAltName={names}", *files], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return Proxy(minio, context), certificate


def test_tls_is_verified(connect, minio, proxy, place, tmp_path):
    right, certificate = certified_proxy(minio, tmp_path / "right", "IP:127.0.0.1")
    misnamed, other = certified_proxy(minio, tmp_path / "misnamed", "DNS:elsewhere.invalid")
    with contextlib.closing(right), contextlib.closing(misnamed):
        endpoint = f"https://127.0.0.1:{right.port}"
        client = connect(minio, {"AWS_CA_BUNDLE": str(certificate)}, endpoint=endpoint, threads=1)
        client.call("create", path="", shape=(4,))
        assert client.call("fork", count=(4,)) == 0
        client.write((0,), [1, 2, 3, 4])
        assert right.connections == 2
        web = connect(minio, url=f"{endpoint}/{PUBLIC}/{place.prefix}", ca_file=certificate)
        assert web.call("open", path="") == 4
        right.requests.clear()
        for options in [{}, {"ca_file": other}, {"ca_file": other, "endpoint": f"https://127.0.0.1:{misnamed.port}"}]:
            with pytest.raises(Failure, match="IO: .*certificate.* not OK$"):
                connect(minio, **{"endpoint": endpoint, **options}).call("open", path="")
        assert right.requests == misnamed.requests == []
        right.rule = lambda request, _: answer(302, location=proxy.endpoint + request.target)
        with pytest.raises(Failure, match="IO: .*protocol"):
            web.call("open", path="")
        assert proxy.connections == 0


@pytest.fixture
def secure(minio, tmp_path):
    """A proxy with TLS, and the settings that reach it."""
    proxy, certificate = certified_proxy(minio, tmp_path / "secure", "IP:127.0.0.1")
    with contextlib.closing(proxy):
        yield proxy, {"endpoint": f"https://127.0.0.1:{proxy.port}", "ca_file": certificate}


def bytes_read_from_files(client):
    return int(Path(f"/proc/{client.process.pid}/io").read_text().split()[1])


@pytest.mark.parametrize("libraries", LIBCURLS.values(), ids=LIBCURLS)
def test_64_connections_load_the_ca_bundle_4_times(connect, minio, secure, libraries):
    (proxy, settings), writer, all_waiting = secure, connect(minio), threading.Barrier(64, timeout=60)
    writer.call("create", path="", shape=VALUES.shape, chunks=(1, 500))
    writer.write((0, 0), VALUES)
    bundle = settings["ca_file"]
    bundle.write_text("Text around certificates is skipped.\n" * 30000 + bundle.read_text())

    def hold_until_all_ask(request, forward):
        if request.matches("/c/"):
            all_waiting.wait()
        return forward(request)

    proxy.rule = hold_until_all_ask
    reader = connect(minio, {"LD_LIBRARY_PATH": libraries}, **settings)
    before = bytes_read_from_files(reader)
    reader.call("open", path="")
    for _ in range(2):
        assert np.array_equal(reader.read((0, 0), VALUES.shape), VALUES)
    assert 1 <= (bytes_read_from_files(reader) - before) // bundle.stat().st_size <= 4
    assert 64 <= proxy.connections < 96


@pytest.mark.parametrize("program", ["client", "client-tsan"])
def test_threads_that_share_a_loop_survive_faults(connect, minio, place, secure, program):
    proxy, settings = secure
    client = connect(minio, program=program, **settings)
    client.call("create", path="", shape=(0, 500), chunks=(1, 100), shards=(2, 500))
    proxy.rule = unreliable(0.1)
    client.call("append", VALUES)
    assert np.array_equal(client.read((0, 0), (32, 3), (2, 200)), VALUES[::2, ::200])
    assert np.array_equal(place.peer()[:], VALUES)


def test_a_shared_loop_times_a_request_out_and_renews_the_lease(connect, minio, secure):
    proxy, settings = secure
    client = connect(minio, program="client-tsan", timeout_ms=2000, lease_ms=4000, **settings)
    client.call("create", path="", shape=(0, 500), chunks=(1, 500))
    hold = Hold()
    proxy.rule = Trap("PUT .*/c/7/0$", lambda request, _: hold(request, lambda _: None))
    assert client.call("append", VALUES) == 0 and proxy.count("PUT .*/c/7/0$") >= 2
    assert any(request.matches("PUT .*/.node") and "if-match" in request.headers for request in proxy.requests)
    hold.let_go()
    assert np.array_equal(client.read((0, 0), VALUES.shape), VALUES)
