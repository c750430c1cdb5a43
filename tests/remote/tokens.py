"""MinIO with temporary keys that last seconds. Its STS gives such keys only for an OpenID token that ends as soon."""

import base64
import contextlib
import hmac
import http.server
import json
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from urllib.request import urlopen
from xml.etree import ElementTree

import servers
from servers import Server

CLIENT, CLIENT_SECRET = "zarr", "a dummy secret"


class Identity(http.server.BaseHTTPRequestHandler):
    """An OpenID provider without public keys. Its path /SECONDS hands out keys, as a credential process prints them."""

    def do_GET(self) -> None:
        if self.path[1:].isdigit():
            document = self.server.issuer.issue(int(self.path[1:]))
        else:
            document = {"jwks_uri": f"http://127.0.0.1:{self.server.server_port}/keys", "keys": []}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *_: object) -> None:
        pass


def encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Issuer:
    def __init__(self, minio: Server, url: str) -> None:
        self.minio, self.url = minio, url
        self.issued: list[dict[str, Any]] = []

    def issue(self, seconds: int) -> dict[str, Any]:
        claims = {"aud": CLIENT, "sub": "tester", "policy": "readwrite", "exp": int(time.time()) + seconds}
        signed = ".".join(encode(json.dumps(part).encode()) for part in ({"alg": "HS256", "kid": CLIENT}, claims))
        token = f"{signed}.{encode(hmac.digest(CLIENT_SECRET.encode(), signed.encode(), 'sha256'))}"
        # botocore insists on a role, and MinIO takes none together with a policy in the claims.
        form = urlencode({"Action": "AssumeRoleWithWebIdentity", "Version": "2011-06-15", "WebIdentityToken": token})
        with urlopen(self.minio.endpoint, form.encode()) as answer:
            keys = ElementTree.parse(answer).find(".//{*}Credentials")
        self.issued.append({"Version": 1} | {item.tag.split("}")[1]: item.text for item in keys})
        return self.issued[-1]

    def process(self, seconds: int) -> str:
        """A credential process."""
        return f"curl --silent --fail {self.url}/{seconds}"


@contextlib.contextmanager
def issuer(folder: Path) -> Iterator[Issuer]:
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Identity) as identity:
        threading.Thread(target=identity.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{identity.server_port}"
        settings = {"CONFIG_URL": f"{url}/configuration", "CLIENT_ID": CLIENT, "CLIENT_SECRET": CLIENT_SECRET}
        settings = {f"MINIO_IDENTITY_OPENID_{name}": value for name, value in settings.items()}
        try:
            with servers.minio(folder, **settings) as minio:
                identity.issuer = Issuer(minio, url)
                servers.await_success(lambda: identity.issuer.issue(600))  # Its STS starts after its buckets.
                yield identity.issuer
        finally:
            identity.shutdown()
