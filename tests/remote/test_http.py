"""The HTTP store, on MinIO as a web server and on Python's, which has no ranges and no ETags."""

import functools
import gzip
import http.server
import threading

import numpy as np
import pytest
import zarr
from client import FILL, Failure
from proxy import Message, Trap, answer, faithful, ignoring
from servers import PUBLIC, Server

VALUES = np.random.default_rng(2).integers(0, 1 << 31, (8, 3000), np.int32)
VALUES[4:] = FILL


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("web")
    group = zarr.create_group(folder)
    group.create_array("sub/shards é", data=VALUES, chunks=(1, 1000), shards=(4, 3000), fill_value=FILL)
    group.create_array("plain", data=VALUES, chunks=(2, 3000), compressors=None, fill_value=FILL)
    with pytest.warns(zarr.errors.ZarrUserWarning):
        zarr.consolidate_metadata(folder)
    (folder / "empty").write_bytes(b"")
    return folder


@pytest.fixture
def url(folder, place, proxy):
    place.put({str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()})
    return f"{proxy.endpoint}/{PUBLIC}/{place.prefix}"


def check_everything(client):
    for key in ("empty", "zarr.json", "sub/shards é/c/0/0"):
        assert client.lines("conform", key=key) == []
    assert client.lines("list", path="") == ["plain", "sub"] and client.lines("list", path="sub") == ["shards é"]
    for path in ("plain", "sub/shards é"):
        client.call("open", path=path)
        assert np.array_equal(client.read((0, 0), VALUES.shape), VALUES)
        for _ in range(2):
            assert np.array_equal(client.read((1, 990), (3, 20), (2, 1)), VALUES[1:7:2, 990:1010])
    with pytest.raises(Failure, match="PERMISSION.*read-only"):
        client.write((0, 0), [[1]])


def without_suffixes(status):
    return lambda request, forward: answer(status) if "=-" in request.headers.get("range", "") else forward(request)


def editing(name, edit):
    def rule(request, forward):
        reply = forward(request)
        if name in reply.headers:
            reply.headers[name] = edit(reply.headers[name])
        return reply

    return rule


def redirecting(request, forward):
    return forward(request) if "?" in request.target else answer(307, location=f"{request.target}?moved=1")


def stored_with_gzip(request, forward):
    """As a bucket serves what was uploaded with Content-Encoding: ranges count the compressed bytes."""
    reply = forward(request.without("range"))
    if reply.status != 200:
        return reply
    body, headers = gzip.compress(reply.body, 1, mtime=0), reply.headers | {"content-encoding": "GZIP"}
    if "range" not in request.headers:
        return Message(reply.line, headers, body)
    first, last = request.headers["range"].removeprefix("bytes=").split("-")
    span = range(len(body))[slice(int(first), int(last) + 1) if first else slice(-int(last), None)]
    headers["content-range"] = f"bytes {span[0]}-{span[-1]}/{len(body)}"
    return Message("HTTP/1.1 206 Partial", headers, body[span.start : span.stop])


def labelling(coding):
    def rule(request, forward):
        reply = forward(request)
        reply.headers["content-encoding"] = coding
        return reply

    return rule


SERVERS = {
    "faithful": faithful,
    "no ranges": ignoring("range"),
    "suffixes are 416": without_suffixes(416),
    "suffixes are 501": without_suffixes(501),
    "no sizes": editing("content-range", lambda value: value.split("/")[0] + "/*"),
    "weak ETags": editing("etag", lambda value: f"W/{value}"),
    "no ETags": editing("etag", lambda value: ""),
    "redirects": redirecting,
    "stored with gzip": stored_with_gzip,
    "gzip without ranges": lambda request, forward: stored_with_gzip(request.without("range"), forward),
    "an encoding that is none": labelling("utf-8"),
}


@pytest.mark.parametrize("server", SERVERS)
def test_servers_of_many_kinds(connect, proxy, url, server):
    proxy.rule = SERVERS[server]
    check_everything(connect(proxy, url=url, cache_bytes=1 << 20))


def test_a_false_encoding_is_named(connect, proxy, url):
    proxy.rule = labelling("gzip")
    with pytest.raises(Failure, match="IO: plain/zarr.json: .*Encoding$"):
        connect(proxy, url=url).call("open", path="plain")


def test_pythons_server(connect, folder):
    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=folder)) as web:
        threading.Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()
        server = Server(web.server_port)
        try:
            check_everything(connect(server, url=f"{server.endpoint}/", cache_bytes=1 << 20))
            client = connect(server, url=f"{server.endpoint}/sub/shards é/")
            assert client.call("open", path="") == len(VALUES)
        finally:
            web.shutdown()


@pytest.mark.parametrize("rule", ["faithful", "no ranges"])
def test_a_shard_that_changes_between_two_ranges_is_read_again(connect, minio, proxy, url, rule):
    reader, writer = connect(proxy, url=url), connect(minio)
    reader.call("open", path="sub/shards é")
    writer.call("open", path="sub/shards é")

    def change_first(request, forward):
        writer.write((0, 0), np.zeros((2, 3000)))
        return SERVERS[rule](request, forward)

    proxy.rule = Trap("/c/0/0", change_first, 1)
    assert np.array_equal(reader.read((2, 0), (1, 1000))[0], VALUES[2, :1000])
    assert proxy.rule.seen == 4


def test_a_wrong_range_is_an_error(connect, proxy, url):
    client = connect(proxy, url=url, attempts=2)
    client.call("open", path="sub/shards é")

    def shift(request, forward):
        if request.headers.get("range", "=-").split("=")[1][0] != "-":
            request.headers["range"] = "bytes=" + "-".join(
                str(int(n) + 1) for n in request.headers["range"][6:].split("-")
            )
        return forward(request)

    def garble(request, forward):
        suffix = "=-" in request.headers["range"]
        return (faithful if suffix else editing("content-range", lambda value: "bytes 9-1/5"))(request, forward)

    def shorten(request, forward):
        reply = forward(request)
        return Message(reply.line, reply.headers, reply.body[:-1]) if reply.status == 206 else reply

    for proxy.rule in (shift, shorten, garble):
        with pytest.raises(Failure, match="IO: sub/shards é/c/0/0: .*2 attempts"):
            client.read((2, 0), (1, 1000))


def test_forbidden_is_an_error_unless_it_means_absent(connect, proxy, url):
    proxy.rule = lambda request, forward: answer(403) if (reply := forward(request)).status == 404 else reply
    careful, lenient = connect(proxy, url=url), connect(proxy, url=url, forbidden_is_absent=True)
    careful.call("open", path="plain")
    with pytest.raises(Failure, match="PERMISSION: plain/c/3/0: .*HTTP 403; .*forbidden_is_absent$"):
        careful.read((6, 0), (1, 1))
    check_everything(lenient)


def test_queries_headers_and_passwords_are_sent_and_never_shown(connect, proxy):
    proxy.rule = lambda *_: answer(500)
    client = connect(
        proxy, url=f"http://me:secret@127.0.0.1:{proxy.port}/a?key=secret#b", header="X-Key: secret", attempts=2
    )
    with pytest.raises(Failure, match=r"^ZARR_ERR_IO: x/zarr.json: GET at 127.0.0.1: HTTP 500 \(2 attempts\)$"):
        client.call("open", path="x")
    request = proxy.requests[0]
    assert request.target == "/a/x/zarr.json?key=secret"
    assert request.headers["x-key"] == "secret" and request.headers["authorization"] == "Basic bWU6c2VjcmV0"
    for url in ("file:///tmp", "ftp://me:secret@127.0.0.1/", "127.0.0.1/a", "http://"):
        with pytest.raises(Failure, match="ARGUMENT: the server's address is no http:// or https:// URL$"):
            client.call("open_store", url=url)


def test_a_very_large_value_is_read_in_ranges(connect, proxy):
    size, metadata = 1 << 28, zarr.storage.MemoryStore(stored := {})
    zarr.create_array(metadata, shape=(1,), chunks=(size // 4,), dtype="i4", compressors=None)

    class Announced(Message):
        def encode(self):
            return f"HTTP/1.1 200 OK\r\n{self.line}\r\n\r\n1234".encode()

    def serve(request, forward):
        if request.matches("zarr.json"):
            return Message("HTTP/1.1 200 OK", {}, stored["zarr.json"].to_bytes())
        if "range" not in request.headers:
            return Announced(headers, missing=1)
        return Message("HTTP/1.1 206 Partial", {"content-range": f"bytes 0-3/{size}"}, np.int32(7).tobytes())

    proxy.rule, headers = serve, f"Content-Length: {size}\r\nAccept-Ranges: bytes"
    client = connect(proxy, url=proxy.endpoint)
    client.call("open", path="")
    assert client.read((0,), (1,)) == [7]
    headers = f"Content-Length: {1 << 32}"
    with pytest.raises(Failure, match="LIMIT: c/0: .*no ranges"):
        client.read((0,), (1,))
