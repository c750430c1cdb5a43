"""Azurite on loopback, and a mock of Google Cloud Storage made from the documentation of its XML API."""

import base64
import contextlib
import hashlib
import hmac
import re
import urllib.request
from collections.abc import Iterator
from email.utils import formatdate
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote, urlencode
from xml.sax.saxutils import escape

import servers
from proxy import Forward, Message, answer
from servers import Server

ACCOUNT, ACCOUNT_KEY, VERSION = "tester", b"a dummy key", "2020-10-02"


def sign(*lines: str) -> str:
    return base64.b64encode(hmac.digest(ACCOUNT_KEY, "\n".join(lines).encode(), "sha256")).decode()


def signature(container: str, permissions: str, expiry: str = "2200-01-01T00:00:00Z") -> str:
    """A shared access signature for a container."""
    signed = sign(permissions, "", expiry, f"/blob/{ACCOUNT}/{container}", "", "", "", VERSION, "c", *[""] * 6)
    return urlencode({"sv": VERSION, "sr": "c", "sp": permissions, "se": expiry, "sig": signed})


class Azurite(Server):
    def put(self, target: str, headers: dict[str, str], body: bytes = b"") -> None:
        request = urllib.request.Request(f"{self.endpoint}/{ACCOUNT}/{target}", body, headers, method="PUT")
        urllib.request.urlopen(request).close()

    def create(self, container: str, access: str | None, values: dict[str, bytes]) -> None:
        headers = {"x-ms-blob-public-access": access} if access else {}
        headers |= {"x-ms-date": formatdate(usegmt=True), "x-ms-version": VERSION}
        lines = [f"{name}:{value}" for name, value in headers.items()]
        resource = [f"/{ACCOUNT}/{ACCOUNT}/{container}", "restype:container"]
        signed = sign("PUT", *[""] * 4, "text/plain", *[""] * 6, *lines, *resource)
        headers |= {"content-type": "text/plain", "authorization": f"SharedKey {ACCOUNT}:{signed}"}
        self.put(f"{container}?restype=container", headers)
        for key, value in values.items():
            headers = {"x-ms-blob-type": "BlockBlob", "content-type": "application/octet-stream"}
            self.put(f"{container}/{quote(key)}?{signature(container, 'cw')}", headers, value)


@contextlib.contextmanager
def azurite(folder: Path) -> Iterator[Azurite]:
    server = Azurite(servers.reserve_port())
    command = [servers.DEPS / "azurite/node_modules/.bin/azurite-blob", "--inMemoryPersistence", "--disableTelemetry"]
    command += ["--silent", "--blobHost", "127.0.0.1", "--blobPort", str(server.port)]
    accounts = f"{ACCOUNT}:{base64.b64encode(ACCOUNT_KEY).decode()}"
    with servers.running(command, folder / "azurite.log", AZURITE_ACCOUNTS=accounts) as process:
        servers.await_success(lambda: server.create("empty", None, {}), process)
        yield server


class Google:
    """A rule for the proxy, which passes nothing on. The bucket "private" needs the token. Pages have two entries."""

    TOKEN = "ya29.dummy"

    def __init__(self, values: dict[str, bytes]) -> None:
        self.values = values

    def __call__(self, request: Message, _: Forward) -> Message:
        path, _, query = request.target.partition("?")
        bucket, _, key = unquote(path)[1:].partition("/")
        token = request.headers.get("authorization")
        if bucket not in ("public", "private"):
            return answer(404, "NoSuchBucket")
        if token not in (None, f"Bearer {self.TOKEN}"):
            return answer(401, "AuthenticationRequired")
        if bucket == "private" and token is None:
            return answer(403, "AccessDenied")
        if not key:
            return self.listing(dict(parse_qsl(query)))
        return self.value(self.values[key], request) if key in self.values else answer(404, "NoSuchKey")

    def value(self, value: bytes, request: Message) -> Message:
        headers = {"etag": f'"{hashlib.md5(value).hexdigest()}"', "accept-ranges": "bytes"}
        if "range" not in request.headers:
            return Message("HTTP/1.1 200 OK", headers, value)
        first, last = re.fullmatch(r"bytes=(\d*)-(\d*)", request.headers["range"]).groups()
        span = range(len(value))[slice(int(first), int(last) + 1) if first else slice(-int(last), None)]
        if not span:
            return answer(416, "InvalidRange")
        headers["content-range"] = f"bytes {span[0]}-{span[-1]}/{len(value)}"
        return Message("HTTP/1.1 206 Partial Content", headers, value[span.start : span.stop])

    def listing(self, query: dict[str, str]) -> Message:
        assert query["list-type"] == "2"
        prefix, after = query.get("prefix", ""), base64.b64decode(query.get("continuation-token", "")).decode()
        entries = {}
        for key in [key for key in self.values if key.startswith(prefix)]:
            name, slash, _ = key[len(prefix) :].partition(query.get("delimiter", "\0"))
            form = (
                "<CommonPrefixes><Prefix>{}</Prefix></CommonPrefixes>"
                if slash
                else "<Contents><Key>{}</Key></Contents>"
            )
            entries[prefix + name + slash] = form.format(escape(prefix + name + slash))
        names = sorted(name for name in entries if name > after)
        body = f"<IsTruncated>{str(len(names) > 2).lower()}</IsTruncated>" + "".join(map(entries.get, names[:2]))
        if len(names) > 2:
            body += f"<NextContinuationToken>{base64.b64encode(names[1].encode()).decode()}</NextContinuationToken>"
        body = f"<ListBucketResult xmlns='http://doc.s3.amazonaws.com/2006-03-01'>{body}</ListBucketResult>"
        return Message("HTTP/1.1 200 OK", {}, f"<?xml version='1.0' encoding='UTF-8'?>{body}".encode())
