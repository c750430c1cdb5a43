"""Credentials that renew: the port's callback, and the command's processes and profiles. The tokens are MinIO's own."""

import contextlib
import json
import os
import subprocess
import time
from datetime import datetime

import numpy as np
import pytest
import tokens
import zarr
from client import BUILD, Client, Failure
from proxy import Proxy, Trap, answer, faithful
from servers import ACCESS_KEY, DEPS, PRIVATE, PUBLIC, SECRET_KEY

VALUES = np.arange(64, dtype=np.int32)


@pytest.fixture(scope="module")
def issuer(tmp_path_factory):
    with tokens.issuer(tmp_path_factory.mktemp("sts")) as issuer:
        yield issuer


@pytest.fixture
def proxy(issuer):
    issuer.issued.clear()
    with contextlib.closing(Proxy(issuer.minio)) as proxy:
        yield proxy


@pytest.fixture
def url(tmp_path):
    return f"s3://{PRIVATE}/{tmp_path.name}"


def expiry(keys):
    return int(datetime.fromisoformat(keys["Expiration"]).timestamp())


def outlive(keys):
    time.sleep(max(0, expiry(keys) + 1.1 - time.time()))


def signers(proxy):
    return [request.headers["authorization"].split("=")[1].split("/")[0] for request in proxy.requests]


@pytest.fixture
def offer(tmp_path):
    """Sets what the client's callback gives: keys, or a failure."""

    def offer(keys, expires=None):
        if isinstance(keys, dict):
            expires = expiry(keys) if expires is None else expires
            keys = f"{keys['AccessKeyId']} {keys['SecretAccessKey']} {keys['SessionToken']} {expires}"
        (tmp_path / "keys").write_text(keys)

    return offer


@pytest.fixture
def start(issuer, offer, proxy, url, tmp_path, clock):
    """A client with 64 chunks. The environment holds the server's root keys, which it must never fall back on."""
    with contextlib.ExitStack() as stack:

        def start(program="client", **options):
            offer(issuer.issue(600))
            client = stack.enter_context(contextlib.closing(Client(proxy.environment(**clock.environment), program)))
            client.call("open_store", url=url, credentials=tmp_path / "keys", unchanging=True, **options)
            client.call("create", path="", shape=64, chunks=1)
            client.write(0, VALUES)
            return client

        yield start
    assert ACCESS_KEY not in signers(proxy)


@pytest.fixture
def hand_over(offer, proxy):
    """Makes a client take other keys at once, by rejecting one request as Amazon would. The repeated request gets
    the first one's answer, since short-lived keys may be dead by then."""

    def hand_over(client, keys, expires):
        replies = []

        def reject(request, forward):
            replies.append(forward(request))
            return answer(400, "ExpiredToken")

        offer(keys, expires)
        proxy.rule = Trap("", reject, otherwise=lambda *_: replies.pop())
        assert client.read(5, 1) == 5 and client.call("renewals") == 2 and signers(proxy)[-1] == keys["AccessKeyId"]
        proxy.rule = faithful

    return hand_over


def test_64_threads_share_one_renewal_after_a_rejection(issuer, offer, start, hand_over, proxy):
    client = start("client-tsan", attempts=1)
    hand_over(client, old := issuer.issue(4), expires=0)
    offer(new := issuer.issue(600))
    outlive(old)
    proxy.requests.clear()
    client.write(0, VALUES + 1)
    assert np.array_equal(client.read(0, 64), VALUES + 1) and client.call("renewals") == 3
    assert set(signers(proxy)) == {old["AccessKeyId"], new["AccessKeyId"]}


def test_keys_are_renewed_before_they_expire(issuer, offer, start, hand_over, proxy, clock):
    clock.stop()
    hand_over(client := start(), issuer.issue(600), expires=int(time.time()) + 400)
    offer(new := issuer.issue(600))
    clock.advance(210)
    proxy.requests.clear()
    assert client.read(5, 1) == 5 and signers(proxy) == [new["AccessKeyId"]]


def test_a_rejected_request_is_repeated_only_once(start, proxy):
    client = start()
    proxy.requests.clear()
    proxy.rule = lambda *_: answer(400, "ExpiredToken")
    with pytest.raises(Failure, match="PERMISSION.*ExpiredToken"):
        client.read(5, 1)
    assert len(proxy.requests) == 2 and client.call("renewals") == 2


def test_a_failing_callback_is_an_error_only_once_the_keys_have_expired(issuer, offer, start, hand_over, clock):
    clock.stop()
    hand_over(client := start(), keys := issuer.issue(600), expires=int(time.time()) + 400)
    offer("signed-out")
    clock.advance(210)
    assert client.read(5, 1) == 5 and client.call("renewals") == 3
    clock.advance(190)
    with pytest.raises(Failure, match="PERMISSION.*no credentials: signed-out"):
        client.read(0, 64)
    offer(keys)
    clock.advance(1)
    assert np.array_equal(client.read(0, 64), VALUES)


@pytest.fixture
def environment(proxy, tmp_path):
    """Without keys, and with the real AWS command, whose search for an instance's metadata is off."""
    variables = proxy.environment(HOME=str(tmp_path), PATH=f"{DEPS}/aws/bin:{os.environ['PATH']}")
    assert variables["AWS_EC2_METADATA_DISABLED"] == "true"
    return {name: value for name, value in variables.items() if "ACCESS_KEY" not in name}


def run(environment, *arguments, status=0, stdin=b"", cwd=None):
    result = subprocess.run([BUILD / "zarr", *arguments], env=environment, input=stdin, capture_output=True, cwd=cwd)
    assert result.returncode == status, result.stderr
    return result.stderr.decode() if status else result.stdout


def test_a_job_outlives_three_tokens(issuer, proxy, environment, url, tmp_path):
    """The link is slow until three tokens that the copy has used are dead."""
    values = np.arange(1, 201)
    zarr.create_array(tmp_path / "from", data=values, chunks=(1,))

    def dead():
        used = set(signers(proxy))
        return [keys for keys in issuer.issued if expiry(keys) + 1 < time.time() and keys["AccessKeyId"] in used]

    def slow(request, forward):
        time.sleep(0.2 if len(dead()) < 3 else 0)
        return forward(request)

    proxy.rule = slow
    run(environment | {"ZARR_CREDENTIAL_PROCESS": issuer.process(4)}, "copy", tmp_path / "from", url, "--threads", "2")
    expired = dead()
    assert len(expired) >= 3
    assert np.array_equal(zarr.open(url, mode="r", storage_options=issuer.minio.storage_options())[:], values)
    for keys in expired[:3]:
        names = {
            "ACCESS_KEY_ID": "AccessKeyId",
            "SECRET_ACCESS_KEY": "SecretAccessKey",
            "SESSION_TOKEN": "SessionToken",
        }
        fixed = {f"AWS_{variable}": keys[name] for variable, name in names.items()}
        assert "HTTP 40" in run(environment | fixed, "info", url, status=1)


def test_a_profile_with_any_name_gives_keys_region_and_endpoint(issuer, proxy, environment, url, tmp_path):
    name = "--a;touch${IFS}made`touch${IFS}made`"
    settings = f"credential_process = {issuer.process(3600)}\nregion = eu-west-2\nendpoint_url = {proxy.endpoint}\n"
    (tmp_path / "config").write_text(f"[profile {name}]\n{settings}")
    environment |= {"AWS_PROFILE": name, "AWS_CONFIG_FILE": str(tmp_path / "config")}
    environment["https_proxy"] = proxy.endpoint  # Should the endpoint be missed, the request still ends here.
    del environment["AWS_REGION"], environment["AWS_ENDPOINT_URL"]
    peer = zarr.create_array(url, shape=(0,), chunks=(8,), dtype="i4", storage_options=issuer.minio.storage_options())
    run(environment, "append", url, stdin=VALUES.tobytes(), cwd=tmp_path)
    assert np.array_equal(zarr.open(peer.store)[:], VALUES) and not (tmp_path / "made").exists()
    assert set(signers(proxy)) == {issuer.issued[0]["AccessKeyId"]} and len(issuer.issued) == 1
    assert "/eu-west-2/" in proxy.requests[0].headers["authorization"]


@pytest.mark.parametrize(("settings", "cause"), [({}, "aws: it failed"), ({"PATH": "/none"}, "not installed")])
def test_a_profile_without_keys_is_never_anonymous(proxy, environment, settings, cause):
    environment |= {"AWS_PROFILE": "missing", **settings}
    message = run(environment, "info", f"s3://{PUBLIC}/a", status=1)
    assert "no credentials for AWS_PROFILE" in message and cause in message and proxy.requests == []
    run(environment, "create", f"s3://{PUBLIC}/a", "--shape", "1", "--dtype", "int8", "--overwrite", "--anonymous")


GOOD = {"Version": 1, "AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY}


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("\ufeff" + json.dumps(GOOD | {"SessionToken": None, "Expiration": "2200-01-01T00:00:00.5Z"}) + "\r\n", ""),
        (json.dumps(GOOD)[:-1], "no JSON"),
        (json.dumps(GOOD | {"Version": 2}), "Version"),
        (json.dumps(GOOD | {"AccessKeyId": ""}), "AccessKeyId"),
        (json.dumps(GOOD | {"SessionToken": 5}), "SessionToken"),
        (json.dumps(GOOD | {"SessionToken": "a\r\nb: c"}), "line break"),
        (json.dumps(GOOD | {"Expiration": "soon"}), "Expiration"),
        (" " * 100000, "32 KiB"),
    ],
    ids=lambda value: value[:12].strip(),
)
def test_the_output_of_a_process(proxy, environment, url, tmp_path, output, cause):
    (tmp_path / "output").write_text(output)
    environment["ZARR_CREDENTIAL_PROCESS"] = f"cat '{tmp_path}/output'"
    message = run(environment, "create", url, "--shape", "1", "--dtype", "int8", status=bool(cause))
    assert not cause or (cause in message and SECRET_KEY not in message and proxy.requests == [])
