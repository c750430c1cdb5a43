"""The rules that Amazon, Azure and Cloudflare document and MinIO lacks, added by the proxy."""

import base64
import hashlib
import json
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import zarr
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from client import FILL, OVERWRITE, UNCOMPRESSED, Failure
from proxy import Message, answer, ignoring
from servers import ACCESS_KEY, LIBCURLS, PUBLIC, SECRET_KEY

MIB = 1 << 20
LARGE = np.arange(3 * MIB // 2, dtype=np.int32)


def write_in_parts(client, path):
    client.call("create", path=path, shape=LARGE.shape, chunks=LARGE.shape, codec=UNCOMPRESSED)
    client.write((0,), LARGE)


def pages_of_three(request, forward):
    """The server checks the signature of a listing, and then answers an unsigned one for a shorter page."""
    reply = forward(request)
    if "list-type" not in request.target or reply.status != 200:
        return reply
    return forward(Message(f"GET {request.target}&max-keys=3 HTTP/1.1", request.without().headers))


@pytest.mark.parametrize("libraries", LIBCURLS.values(), ids=LIBCURLS)
@pytest.mark.parametrize("group", ["plain", "a+b c"])
def test_pages_whose_tokens_and_keys_hold_a_plus(connect, proxy, place, libraries, group):
    proxy.rule = pages_of_three
    client = connect(proxy, {"LD_LIBRARY_PATH": libraries})
    assert f"{libraries}/libcurl" in Path(f"/proc/{client.process.pid}/maps").read_text()
    names = [f"{number}+~~~" for number in range(8)]  # In base64, which MinIO's tokens are, those tildes give a plus.
    for name in names:
        client.call("group", path=f"{group}/{name}")
    assert client.lines("list", path=group) == names
    assert proxy.count("continuation-token=[^&]*%2B") >= 2
    client.call("create", path=group, shape=(4,), if_exists=OVERWRITE)
    assert place.keys() == {"zarr.json", f"{group}/zarr.json"}


def test_signatures_hold_for_each_length_of_request(connect, minio):
    """SHA-256 pads in two ways, by the length's remainder."""
    client = connect(minio)
    for length in range(1, 66):
        with pytest.raises(Failure, match="NOT_FOUND"):
            client.call("open", path="x" * length)


def is_signed_as_botocore_would(request):
    fields = dict(field.split("=") for field in request.headers["authorization"].split(" ", 1)[1].split(", "))
    names = fields["SignedHeaders"].split(";")
    signed = AWSRequest(request.method, f"http://{request.headers['host']}{request.target}")
    for name in names:
        signed.headers[name] = request.headers[name]
    signed.context["timestamp"] = request.headers["x-amz-date"]
    signer = S3SigV4Auth(Credentials(ACCESS_KEY, SECRET_KEY), "s3", "us-east-1")
    signature = signer.signature(signer.string_to_sign(signed, signer.canonical_request(signed)), signed)
    return fields["Signature"] == signature and all(name in names for name in request.headers if "x-amz-" in name)


def operation(request):
    query = request.target.partition("?")[2]
    names = {"uploads=": "start", "partNumber": "part", "uploadId": "end", "list-type": "list"}
    return " ".join([request.method, *[name for word, name in names.items() if word in query][:1]])


ENCRYPTION = "x-amz-server-side-encryption"
MAKERS = {"PUT", "POST start"}
HEADERS = {
    "KMS": ({ENCRYPTION: "aws:kms", f"{ENCRYPTION}-aws-kms-key-id": "alias/test"}, MAKERS),
    "customer's key": ({f"{ENCRYPTION}-customer-key": "a2V5"}, MAKERS | {"GET", "PUT part", "POST end"}),
    "description": ({"X-Amz-Meta-Note": " two  words ", "x-amz-storage-class": "STANDARD_IA"}, MAKERS),
    "payer": ({"x-amz-request-payer": "requester"}, MAKERS | {"GET", "PUT part", "POST end", "GET list", "DELETE"}),
}


@pytest.mark.parametrize("kind", HEADERS)
def test_a_header_is_signed_and_goes_with_the_operations_that_take_it(connect, proxy, place, kind):
    headers, takers = HEADERS[kind]
    names = [name.lower() for name in headers]

    def amazon(request, forward):
        if not is_signed_as_botocore_would(request):
            return answer(403, "SignatureDoesNotMatch")
        if any((name in request.headers) != (operation(request) in takers) for name in names):
            return answer(400, "InvalidArgument")
        return forward(request.without(*names))

    proxy.rule = amazon
    lines = {f"header{index}": f"{name}: {value}" for index, (name, value) in enumerate(headers.items())}
    client = connect(proxy, part_bytes=5 * MIB, **lines)
    write_in_parts(client, "a")
    assert client.lines("list", path="") == ["a"] and np.array_equal(place.peer("a")[:], LARGE)
    assert {operation(request) for request in proxy.requests} == HEADERS["payer"][1]


def test_headers_that_repeat_or_are_empty_are_signed_as_they_are_sent(connect, minio, place, s3):
    lines = ["x-amz-meta-a: 2", "Accept:", "X-Amz-Meta-A: 1", "Content-Type: text/plain"]
    connect(minio, **{f"header{index}": line for index, line in enumerate(lines)}).call("group", path="")
    stored = s3.head_object(Bucket=PUBLIC, Key=f"{place.prefix}/zarr.json")
    assert stored["ContentType"] == "text/plain" and list(stored["Metadata"].values()) == ["2,1"]


@pytest.mark.parametrize("single_writer", [False, True])
def test_a_bucket_with_object_lock_gets_checksums(connect, proxy, place, single_writer):
    refused = []

    def object_lock(request, forward):
        want = base64.b64encode(hashlib.md5(request.body).digest()).decode()
        if request.method == "PUT" and request.headers.get("content-md5") != want:
            refused.append(request.headers.get("content-md5"))
            return answer(400, "InvalidRequest")
        return forward(request)

    proxy.rule = object_lock
    client = connect(proxy, part_bytes=5 * MIB, attempts=1, single_writer=single_writer)
    write_in_parts(client, "a")
    for count in (0, 13, 14, 15, 16, 17):  # Around the sizes at which MD5 pads another block.
        client.call("put", range(count), key="raw")
    assert refused == [None] and np.array_equal(place.peer("a")[:], LARGE)


def test_other_buckets_get_no_checksums_even_after_a_refusal(connect, proxy):
    client, usual = connect(proxy), proxy.rule
    proxy.rule = lambda *_: answer(400, "ExpiredToken")
    with pytest.raises(Failure, match="PERMISSION"):
        client.call("put", key="raw")
    proxy.rule = usual
    client.call("put", key="raw")
    assert ["content-md5" in request.headers for request in proxy.requests] == [False, True, False]


class RateLimit:
    """Refuses a write that comes too soon after the last one of its key."""

    def __init__(self, seconds):
        self.seconds, self.written, self.refused, self.turn = seconds, {}, set(), threading.Lock()

    def __call__(self, request, forward):
        if request.method == "GET":
            return forward(request)
        with self.turn:
            if time.monotonic() - self.written.get(request.target, -self.seconds) < self.seconds:
                self.refused.add(request.method)
                return answer(429, "TooManyRequests")
            reply = forward(request)
            if reply.status < 300:
                self.written[request.target] = time.monotonic()
            return reply


def test_one_write_a_second_leaves_no_lease_behind(connect, proxy, place):
    client = connect(proxy)
    client.call("create", path="", shape=(0,), chunks=(4,))
    proxy.rule = RateLimit(1)
    client.call("acquire", path="", index=0)
    client.call("release", index=0)
    assert place.keys() == {"zarr.json"}
    assert client.call("append", [7]) == 0
    assert place.keys() == {"zarr.json", "c/0"} and proxy.rule.refused == {"PUT", "DELETE"}


def test_a_rate_limit_is_no_lost_answer(connect, proxy, place):
    client = connect(proxy, attempts=1)
    client.call("acquire", path="", index=0)
    proxy.rule = RateLimit(0.3)
    client.call("put", key="raw")
    proxy.rule.written = dict.fromkeys([proxy.requests[-1].target], time.monotonic() + 60)
    with pytest.raises(Failure, match="^ZARR_ERR_IO: .*429"):
        client.call("put", key="raw")
    proxy.rule.written = {f"/{PUBLIC}/{place.prefix}/.node.__lock": time.monotonic()}
    client.call("release", index=0)
    assert place.keys() == {"raw"}


def test_a_throttled_claim_waits_for_the_holder(connect, proxy, minio):
    holder, waiter = connect(minio), connect(proxy, attempts=1)
    holder.call("acquire", path="", index=0)
    proxy.rule = lambda request, forward: answer(429) if request.matches("PUT .*/.node") else forward(request)
    with pytest.raises(Failure, match="TIMEOUT.*not free in time"):
        waiter.call("acquire", path="", index=0, timeout_ms=100)
    holder.call("release", index=0)
    with pytest.raises(Failure, match="IO.*429"):
        waiter.call("acquire", path="", index=0)


def azure(request, forward):
    """Answers a suffix with all of the value. Here the body breaks off, so a client that waits for it fails."""
    if "=-" not in request.headers.get("range", ""):
        return forward(request)
    reply = forward(request.without("range"))
    reply.missing = max(len(reply.body) - MIB // 2, 0)
    return reply


@pytest.mark.parametrize(("rule", "costs"), [(azure, [4, 3]), (ignoring("range"), [2, 1])], ids=["Azure", "no ranges"])
def test_a_server_that_answers_a_suffix_with_everything(connect, proxy, minio, place, rule, costs):
    writer = connect(minio)
    writer.call("create", path="", shape=(MIB // 2,), chunks=(1024,), shards=(MIB // 2,), codec=UNCOMPRESSED)
    writer.write((0,), LARGE[: MIB // 2])
    proxy.rule = rule
    reader = connect(proxy, url=f"{proxy.endpoint}/{PUBLIC}/{place.prefix}")
    reader.call("open", path="")
    for at, cost in zip((300000, 5), costs, strict=True):
        proxy.requests.clear()
        assert reader.read((at,), (1,)) == [at] and proxy.count("/c/") == cost


@pytest.fixture
def unlisted(minio, s3, place, proxy):
    """Gives a function that copies the place to a bucket in which anyone may get, and do nothing else."""
    bucket = place.prefix.removesuffix(".zarr")
    s3.create_bucket(Bucket=bucket)
    getting = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject", "Resource": f"arn:aws:s3:::{bucket}/*"}
    s3.put_bucket_policy(Bucket=bucket, Policy=json.dumps({"Version": "2012-10-17", "Statement": [getting]}))
    # Amazon does not tell those who may not list that a key is missing.
    proxy.rule = lambda request, forward: (
        answer(403, "AccessDenied") if (got := forward(request)).status == 404 else got
    )

    def publish(zarr_format, consolidated):
        store = zarr.storage.MemoryStore(stored := {})
        root = zarr.create_group(store, zarr_format=zarr_format)
        root.create_array("g/a", shape=(4,), chunks=(2,), dtype="i4", fill_value=FILL)[:2] = 5
        if consolidated:
            zarr.consolidate_metadata(store)
        for key, value in stored.items():
            s3.put_object(Bucket=bucket, Key=key, Body=value.to_bytes())
        return f"s3://{bucket}"

    return publish


@pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")
@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("server", ["MinIO", "Amazon"])
def test_a_bucket_without_listing_is_listed_from_consolidated_metadata(
    connect, minio, proxy, unlisted, zarr_format, server
):
    url, is_amazon = unlisted(zarr_format, consolidated=True), server == "Amazon"
    client = connect(proxy if is_amazon else minio, url=url, anonymous=True, forbidden_is_absent=is_amazon)
    assert client.lines("list", path="") == ["g"] and client.lines("list", path="g") == ["a"]
    client.call("open", path="g/a")
    assert client.read((0,), (4,)).tolist() == [5, 5, FILL, FILL]


def test_a_bucket_without_listing_says_what_failed(connect, minio, proxy, unlisted):
    url = unlisted(3, consolidated=False)
    with pytest.raises(Failure, match="PERMISSION: the listing failed at .*403 AccessDenied; it needs s3:ListBucket"):
        connect(minio, url=url, anonymous=True).call("keys")
    client = connect(proxy, url=url, anonymous=True)
    with pytest.raises(Failure, match="PERMISSION: .*listing"):
        client.call("list", path="")
    client.call("open", path="g/a")
    assert client.read((0,), (2,)).tolist() == [5, 5]
    with pytest.raises(Failure, match="PERMISSION: g/a/c/1: .*set forbidden_is_absent"):
        client.read((2,), (2,))
