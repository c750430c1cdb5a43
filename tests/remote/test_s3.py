"""One client at a time on S3: what is stored, what is asked of the server, and the settings."""

import itertools
import json

import numpy as np
import pytest
import servers
import zarr
from client import FILL, OVERWRITE, UNCOMPRESSED, ZSTD, Failure
from proxy import Hold, Message, Trap, answer, faithful, ignoring, strict
from servers import ACCESS_KEY, LIBCURLS, PRIVATE, PUBLIC, SECRET_KEY

MIB = 1 << 20
LAYOUTS = {
    "chunks": {"chunks": (4, 3)},
    "shards": {"chunks": (2, 3), "shards": (6, 6), "codec": ZSTD},
    "index first": {"chunks": (2, 3), "shards": (4, 6), "codec": UNCOMPRESSED, "index_first": True},
    "v2": {"chunks": (5, 4), "format": 2},
}
VALUES = np.arange(70).reshape(10, 7)


def noise(*shape):
    return np.random.default_rng(1).integers(0, 1 << 31, shape, np.int32)


@pytest.mark.parametrize("rule", [faithful, strict()], ids=["MinIO", "strict"])
def test_conformance(connect, proxy, place, rule):
    proxy.rule = rule
    assert connect(proxy).lines("conform") == ["patch", "object locks"]
    assert place.keys() == set()


def test_control_conformance_finds_a_server_that_serves_old_versions(connect, proxy):
    first = {}

    def cache(request, forward):
        return first.setdefault(request.target, forward(request)) if request.matches("GET .*/y$") else forward(request)

    proxy.rule = cache
    with pytest.raises(Failure, match="round trip"):
        connect(proxy).call("conform")


@pytest.mark.parametrize("rule", [faithful, strict()], ids=["MinIO", "strict"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_changes_follow_a_model(connect, proxy, place, layout, rule):
    proxy.rule = rule
    client, random, model = connect(proxy, cache_bytes=MIB), np.random.default_rng(7), VALUES.copy()
    client.call("create", path="a/b", shape=model.shape, **LAYOUTS[layout])
    client.write((0, 0), model)
    for step in range(16):
        top, left = random.integers(0, model.shape)
        if step % 4 == 0:
            rows = np.full((3, 7), FILL if step % 8 else step)
            assert client.call("append", rows) == len(model)
            model = np.concatenate([model, rows])
        elif step % 4 == 1:
            length = int(random.integers(4, 16))
            client.call("resize", shape=(length, 7))
            model = np.concatenate([model, np.full((16, 7), FILL)])[:length]
        else:
            top = min(top, len(model) - 1)
            model[top:, left:] = FILL if step % 4 == 2 else step
            client.write((top, left), model[top:, left:])
        assert np.array_equal(client.read((1, 1), model[1::2, 1::3].shape, (2, 3)), model[1::2, 1::3])
    assert np.array_equal(place.peer("a/b")[:], model)
    assert not any("__lock" in key for key in place.keys())


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("way", ["MinIO", "strict", "single_writer"])
def test_objects_of_fill_go_only_where_removal_is_safe(connect, proxy, place, layout, way):
    proxy.rule = strict() if way == "strict" else faithful
    client = connect(proxy, single_writer=way == "single_writer")
    client.call("create", path="", shape=(12, 12), **LAYOUTS[layout])
    empty = place.keys()
    client.write((0, 0), np.full((12, 12), FILL))
    assert place.keys() == empty
    client.write((0, 0), np.ones((12, 12)))
    full = place.keys()
    client.write((0, 0), np.full((12, 12), FILL))
    assert place.keys() == (full if way == "MinIO" else empty)
    assert (place.peer()[:] == FILL).all()


@pytest.mark.parametrize("libraries", LIBCURLS.values(), ids=LIBCURLS)
def test_reads_what_zarr_python_wrote_under_odd_names(connect, minio, place, libraries):
    names = ["a b", "a+b", "50%", "x=1&y", "[é]", "<q>?#", "a%20b"]
    for name in names:
        place.put({f"{name}/c/0/0": VALUES.astype("<i4").tobytes()})
    store = zarr.storage.MemoryStore(stored := {})
    for name in names:
        zarr.create_array(store, name=name, shape=VALUES.shape, chunks=VALUES.shape, dtype="i4", compressors=None)
    place.put({key: value.to_bytes() for key, value in stored.items()} | {"folder/": b""})
    client = connect(minio, {"LD_LIBRARY_PATH": libraries})
    assert client.lines("list", path="") == sorted(names, key=str.encode)
    for name in names:
        client.call("open", path=name)
        assert np.array_equal(client.read((0, 0), VALUES.shape), VALUES)
        client.call("append", VALUES)
    assert all(json.loads(place.get(f"{name}/zarr.json"))["shape"] == [20, 7] for name in names)
    client.call("delete", path="")
    assert place.keys() == set()


@pytest.mark.parametrize("format", [2, 3])
def test_nodes_attributes_and_consolidated_metadata(connect, minio, place, format):
    client = connect(minio)
    client.call("group", path="", format=format)
    client.call("consolidate", path="")
    client.call("create", path="g/old", shape=(70,), chunks=(1,))
    client.write((0,), range(70))
    client.call("create", path="g/old", shape=(4,), chunks=(2,), if_exists=OVERWRITE)
    client.call("create", path="g/log", shape=(0,), chunks=(4,))
    client.call("append", range(6))
    client.call("attribute", path="g/log", name="unit", json='"m"')
    group = place.peer(use_consolidated=True)
    assert group["g/log"][:].tolist() == list(range(6)) and group["g/log"].attrs["unit"] == "m"
    assert group["g/old"][:].tolist() == [FILL] * 4
    client.call("delete", path="g")
    assert place.keys() == ({"zarr.json"} if format == 3 else {".zgroup", ".zmetadata"})
    assert list(place.peer(use_consolidated=True)) == []


def test_a_large_shard_goes_in_parts_and_on_a_condition(connect, proxy, minio, place, s3):
    values = noise(11, MIB // 4)
    client, other = connect(proxy, part_bytes=5 * MIB), connect(minio)
    client.call("create", path="", shape=values.shape, chunks=(1, MIB // 4), shards=values.shape, codec=UNCOMPRESSED)
    client.write((0, 0), values)
    assert proxy.count(r"PUT .*/c/0/0\?partNumber") == 3
    proxy.rule = Trap(r"POST .*/c/0/0\?uploadId", hold := Hold())
    client.send("write", [5], start=(0, 0), count=(1, 1))
    hold.await_request()
    other.call("open", path="")
    other.write((10, 0), [[6]])
    hold.let_go()
    client.receive()
    values[0, 0], values[10, 0] = 5, 6
    assert np.array_equal(place.peer()[:], values)
    assert s3.list_multipart_uploads(Bucket=PUBLIC).get("Uploads", []) == []


def test_failed_uploads_leave_nothing(connect, proxy, place, s3):
    client, values = connect(proxy, part_bytes=5 * MIB), noise(3 * MIB // 2)
    client.call("create", path="", shape=values.shape, chunks=values.shape, codec=UNCOMPRESSED)
    proxy.rule = Trap("partNumber=2", lambda *_: answer(507, "XMinioStorageFull"))
    with pytest.raises(Failure, match="NO_SPACE: c/0: PUT at 127.0.0.1: HTTP 507 XMinioStorageFull"):
        client.write((0,), values)
    assert place.keys() == {"zarr.json"} and s3.list_multipart_uploads(Bucket=PUBLIC).get("Uploads", []) == []
    proxy.rule = Trap(r"POST .*uploadId", lambda *_: answer(200, "InternalError"))
    client.write((0,), values)
    assert proxy.rule.seen == 2 and np.array_equal(place.peer()[:], values)
    proxy.rule = lambda request, forward: forward(request.without("if-match") if request.method == "POST" else request)
    with pytest.raises(Failure, match="UNSUPPORTED.*multipart.*single_writer"):
        client.write((0,), [1])


@pytest.mark.parametrize("ignored", ["if-match", "if-none-match"])
def test_a_server_that_ignores_a_condition_is_refused(connect, proxy, place, ignored):
    proxy.rule = ignoring(ignored)
    with pytest.raises(Failure, match="UNSUPPORTED.*single_writer"):
        connect(proxy).call("create", path="a", shape=(4,))
    assert place.keys() == set()


def test_garage_is_found_out(connect, tmp_path):
    url = f"s3://{PRIVATE}/a b/é"
    with servers.garage(tmp_path) as garage:
        with pytest.raises(Failure, match="UNSUPPORTED.*single_writer"):
            connect(garage, url=url).call("create", path="a", shape=(4,))
        assert garage.client().list_objects_v2(Bucket=PRIVATE)["KeyCount"] == 0
        alone, careful = connect(garage, url=url, single_writer=True), connect(garage, url=url)
        assert alone.lines("conform") == ["patch", "conditions", "nested locks", "object locks", "node locks"]
        alone.call("create", path="a", shape=(0, 7), **LAYOUTS["shards"])
        alone.call("append", VALUES)
        careful.call("open", path="a")
        assert np.array_equal(careful.read((0, 0), VALUES.shape), VALUES)
        with pytest.raises(Failure, match="single_writer"):
            careful.write((0, 0), [[1]])
        assert np.array_equal(zarr.open(f"{url}/a", mode="r", storage_options=garage.storage_options())[:], VALUES)


@pytest.mark.parametrize("unchanging", [True, False])
@pytest.mark.parametrize("layout", [{}, {"codec": ZSTD}, {"codec": UNCOMPRESSED, "index_first": True}], ids=str)
def test_an_inner_chunk_costs_two_requests_and_one_with_the_index_cached(connect, proxy, minio, layout, unchanging):
    writer, reader, values = connect(minio), connect(proxy, cache_bytes=4 * MIB, unchanging=unchanging), noise(8, 40000)
    writer.call("create", path="", shape=values.shape, chunks=(1, 40000), shards=values.shape, **layout)
    writer.write((0, 0), values)
    reader.call("open", path="")

    def cost(row, length=40000):
        proxy.requests.clear()
        assert np.array_equal(reader.read((row, 0), (1, length))[0], values[row, :length])
        assert proxy.count("zarr.json") == (not unchanging)
        return proxy.count("/c/")

    assert [cost(1), cost(5), cost(6, 10), cost(6, 20)] == [2, 1, 1, 1] and proxy.connections == 1
    for row in (6, 2):  # One is in the cache, and the other is not.
        values[row, :3] = row
        writer.write((row, 0), values[row : row + 1, :3])
        assert [cost(row, 20), cost(3)] == [3, 1]


@pytest.mark.parametrize("unchanging", [False, True])
def test_the_requests_of_each_change(connect, proxy, unchanging):
    client = connect(proxy, unchanging=unchanging)
    client.call("create", path="", shape=(8,), chunks=(4,))
    changes = [
        (1 if unchanging else 3, "write", {"values": range(4), "count": (4,)}),
        (2 if unchanging else 4, "write", {"values": range(2), "count": (2,)}),
        (9, "append", {"values": range(2)}),
        (5, "attribute", {"path": "", "name": "a", "json": 1}),
    ]
    for requests, verb, fields in changes:
        proxy.requests.clear()
        client.call(verb, **fields)
        assert proxy.count() == requests, verb


def test_scattered_ranges_run_side_by_side(connect, proxy, minio):
    writer, reader, values = connect(minio), connect(proxy, threads=1), noise(8, 70000)
    writer.call("create", path="", shape=values.shape, chunks=(1, 70000), shards=values.shape)
    writer.write((0, 0), values)
    reader.call("open", path="")
    holds = [Hold() for _ in range(4)]
    waiting = holds.copy()
    proxy.rule = lambda request, forward: (
        waiting.pop() if request.headers.get("range", "bytes=-")[6] != "-" else faithful
    )(request, forward)
    reader.send("read", start=(0, 0), count=(4, 70000), step=(2, 1))
    for hold in holds:
        hold.await_request()
    for hold in holds:
        hold.let_go()
    assert reader.receive()[1] == values[::2].tobytes()


def test_a_child_leaves_the_parents_connection_alone(connect, proxy):
    client = connect(proxy, threads=1)
    client.call("create", path="", shape=(4,))
    assert client.call("fork", count=(4,)) == 0
    client.write((0,), [1, 2, 3, 4])
    assert proxy.connections == 2


def test_keys_tokens_and_anonymous_access(connect, minio, proxy, place):
    url = f"s3://{PRIVATE}/{place.prefix}"
    given = minio.client("sts").assume_role(RoleArn="arn:aws:iam::000000000000:role/test", RoleSessionName="test")
    access, secret, token = (given["Credentials"][name] for name in ("AccessKeyId", "SecretAccessKey", "SessionToken"))
    temporary = {"AWS_ACCESS_KEY_ID": access, "AWS_SECRET_ACCESS_KEY": secret, "AWS_SESSION_TOKEN": token}
    connect(minio, temporary, url=url).call("create", path="", shape=(4,))
    connect(minio, url=url, access_key=access, secret_key=secret, session_token=token).call("open", path="")
    connect(minio, temporary, url=url, access_key=ACCESS_KEY, secret_key=SECRET_KEY).call("open", path="")
    denied = "AccessDenied; if the key is only missing, set forbidden_is_absent"
    refused = [
        (temporary | {"AWS_SESSION_TOKEN": token[:-2]}, {}, "InvalidTokenId"),
        ({"AWS_SECRET_ACCESS_KEY": secret}, {"forbidden_is_absent": True}, "SignatureDoesNotMatch"),
        ({}, {"anonymous": True}, denied),
        ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, {}, denied),
    ]
    for environment, options, reason in refused:
        with pytest.raises(Failure, match=f"^ZARR_ERR_PERMISSION: zarr.json: GET at 127.0.0.1: HTTP 403 {reason}$"):
            connect(minio, environment, url=url, **options).call("open", path="")
    with pytest.raises(Failure, match="NOT_FOUND"):
        connect(minio, url=url, anonymous=True, forbidden_is_absent=True).call("open", path="")
    connect(proxy, anonymous=True).call("create", path="", shape=(4,))
    assert proxy.requests and not any("authorization" in request.headers for request in proxy.requests)


def test_empty_keys_come_from_the_environment(connect, minio, place):
    url = f"s3://{PRIVATE}/{place.prefix}"
    connect(minio, url=url, access_key="", secret_key="", session_token="").call("create", path="", shape=(4,))
    assert connect(minio, url=url, access_key="").call("open", path="") == 4
    with pytest.raises(Failure, match="403 AccessDenied"):
        connect(minio, {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, url=url, secret_key="").call(
            "open", path=""
        )


@pytest.mark.parametrize("scheme", ["s3", "http"])
@pytest.mark.parametrize("options", [{"pool_bytes": MIB // 2}, {"pool_bytes": 16 * MIB, "threads": 32}], ids=str)
def test_a_pool_serves_the_default_threads_or_many(connect, minio, place, scheme, options):
    values, writer = noise(64, 8192), connect(minio, **options)
    writer.call("create", path="", shape=values.shape, chunks=(1, 8192))
    writer.write((0, 0), values)
    url = place.url if scheme == "s3" else f"{minio.endpoint}/{PUBLIC}/{place.prefix}"
    reader = connect(minio, program="client-tsan", url=url, **options)
    reader.call("open", path="")
    assert np.array_equal(reader.read((0, 0), values.shape), values)


def test_an_expired_token_is_a_matter_of_permission(connect, proxy):
    proxy.rule = lambda *_: answer(400, "ExpiredToken")
    with pytest.raises(Failure, match="PERMISSION: .*HTTP 400 ExpiredToken$"):
        connect(proxy, forbidden_is_absent=True).call("open", path="")


def test_a_missing_bucket_or_another_region_is_named(connect, proxy):
    with pytest.raises(Failure, match="IO: .*HTTP 404 NoSuchBucket"):
        connect(proxy, url="s3://absent/a").call("open", path="")
    proxy.rule = lambda *_: answer(301, "PermanentRedirect", x_amz_bucket_region="eu-west-1", location=proxy.endpoint)
    with pytest.raises(Failure, match="301 PermanentRedirect; the bucket's region is eu-west-1$"):
        connect(proxy).call("open", path="")


def test_bad_settings_are_refused_before_any_request(connect, proxy):
    client = connect(proxy)
    for options, words in [
        ({"url": "s3:/bucket"}, "s3://bucket"),
        ({"url": "s3://"}, "bucket"),
        ({"url": "s3://user:password@bucket/a"}, "no valid bucket$"),
        ({"url": "s3://bucket/a/../b"}, r"\.\."),
        ({"endpoint": "127.0.0.1:9"}, "http://"),
        ({"endpoint": f"{proxy.endpoint}/?a=1"}, "query"),
        ({"region": "us-east-1\r"}, "region"),
        ({"access_key": ACCESS_KEY}, "together"),
        ({"access_key": ACCESS_KEY, "secret_key": f"{SECRET_KEY}\r"}, "line break"),
        ({"session_token": "a\rInjected: b"}, "line break"),
        ({"header": "A: b\rInjected: c"}, "one line"),
        ({"part_bytes": MIB}, "5 MiB"),
        ({"lease_ms": 1}, "lease_ms"),
    ]:
        with pytest.raises(Failure, match=f"ARGUMENT.*{words}"):
            client.call("open_store", **{"url": "s3://bucket", **options})
    assert proxy.connections == 0


def test_a_variable_with_stray_white_space_is_named(connect, proxy):
    names = "ENDPOINT_URL_S3 ENDPOINT_URL REGION CA_BUNDLE ACCESS_KEY_ID SECRET_ACCESS_KEY SESSION_TOKEN".split()
    for name, value in zip(names, itertools.cycle(["{}\r", "{}/ ", " {}", "{}\t", "{}\n"])):
        with pytest.raises(Failure, match=f"ARGUMENT: AWS_{name}: the value holds a line break, .* white space$"):
            connect(proxy, {f"AWS_{name}": value.format(proxy.endpoint)})
    connect(proxy, {"AWS_SECRET_ACCESS_KEY": "unused\r"}, anonymous=True)
    assert proxy.connections == 0


def test_an_endpoint_may_end_with_slashes(connect, proxy, place):
    connect(proxy, {"AWS_ENDPOINT_URL_S3": f"{proxy.endpoint}//"}, endpoint="").call("create", path="", shape=(4,))
    assert place.keys() == {"zarr.json"} and proxy.count("//") == 0


def test_virtual_hosts_and_default_endpoints(connect, proxy, place):
    """Every request goes to the loopback proxy, which opens no tunnel. The first two cases show that."""
    through = {"http_proxy": proxy.endpoint, "https_proxy": proxy.endpoint}
    client = connect(proxy, through, endpoint=f"http://localhost:{proxy.port}", addressing=2)
    client.call("create", path="a", shape=(4,))
    assert client.lines("list", path="") == ["a"] and "a/zarr.json" in place.keys()
    assert all(request.matches(f" http://{PUBLIC}.localhost:{proxy.port}/(store|\\?)") for request in proxy.requests)
    for url, environment, host in [
        ("s3://bucket/a", {"AWS_ENDPOINT_URL_S3": "https://localhost:1"}, "localhost:1"),
        ("s3://bucket/a", {"AWS_REGION": ""}, "bucket.s3.us-east-1.amazonaws.com:443"),
        (
            "s3://bucket",
            {"AWS_REGION": "", "AWS_DEFAULT_REGION": "cn-north-1"},
            "bucket.s3.cn-north-1.amazonaws.com.cn:443",
        ),
        ("s3://with.dots", {"AWS_REGION": "eu-west-1"}, "s3.eu-west-1.amazonaws.com:443"),
    ]:
        proxy.requests.clear()
        with pytest.raises(Failure, match="IO"):
            connect(proxy, {**through, "AWS_ENDPOINT_URL": "", **environment}, url=url, attempts=1).call(
                "open", path=""
            )
        assert [(request.method, request.target) for request in proxy.requests] == [("CONNECT", host)]


def test_a_listed_key_cannot_lead_out_of_the_store(connect, proxy, place):
    client = connect(proxy)
    client.call("create", path="a", shape=(4,))
    entry = f"<Contents><Key>{place.prefix}/a/../zarr.json</Key></Contents>"
    listing = Message("HTTP/1.1 200 OK", {}, f"<ListBucketResult>{entry}</ListBucketResult>".encode())
    proxy.rule = Trap("list-type", lambda *_: listing)
    client.call("delete", path="a")
    assert proxy.rule.sprung and place.keys() == {"zarr.json"}


def test_old_probes_go_with_a_deletion(connect, minio, place):
    client = connect(minio)
    client.call("create", path="a", shape=(4,))
    spared = {"a/.probe.99999999999.0.__lock", "a/.probe.1000.not ours.__lock"}
    place.put(dict.fromkeys(spared | {"a/.probe.1000.0.__lock"}, b""))
    client.call("delete", path="a")
    assert place.keys() == spared | {"zarr.json"}
