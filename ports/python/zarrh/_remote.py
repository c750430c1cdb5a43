"""The settings of a store on a server, from fsspec's spelling of them."""

import datetime
import functools
import json
import os
import subprocess
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

Keys = tuple[str, str, str | None, int]
"""The access key, the secret key, the session token, and when they expire."""


class Options(NamedTuple):
    """The fields of a zarr_s3_options."""

    endpoint: str | None
    region: str | None
    access_key: str | None
    secret_key: str | None
    session_token: str | None
    anonymous: bool
    ca_file: str | None
    headers: tuple[str, ...]
    timeout_ms: int
    attempts: int
    forbidden_is_absent: bool
    get_credentials: Callable[[], Keys | str] | None


def _ask_aws(profile: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    environment = {**os.environ, "AWS_PROFILE": profile}
    return subprocess.run(["aws", "configure", *arguments], env=environment, capture_output=True, text=True)


def _export_credentials(profile: str) -> Any:  # noqa: ANN401
    answer = _ask_aws(profile, "export-credentials", "--format", "process")
    if answer.returncode != 0:
        raise PermissionError(answer.stderr.strip())
    return json.loads(answer.stdout)


def _fetch_keys(source: Callable[[], Mapping[str, Any]]) -> Keys | str:
    """The library calls this from any thread. It takes a failure as text."""
    try:
        found = source()
        expiry = found.get("Expiration")
        if isinstance(expiry, str):
            expiry = datetime.datetime.fromisoformat(expiry)
        expires = int(expiry.timestamp()) if expiry else 0
        return found["AccessKeyId"], found["SecretAccessKey"], found.get("SessionToken"), expires
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def _take_profile(profile: str, given: dict[str, Any]) -> None:
    """The AWS command knows how to get the keys for single sign-on and roles."""
    variables = {"region_name": ("AWS_REGION", "AWS_DEFAULT_REGION")}
    variables["endpoint_url"] = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3")
    given["credentials"] = functools.partial(_export_credentials, profile)
    try:
        for name, others in variables.items():
            if not given.get(name) and not any(map(os.environ.get, others)):
                given[name] = _ask_aws(profile, "get", name.removesuffix("_name")).stdout.strip() or None
    except FileNotFoundError:
        raise PermissionError(f"the profile {profile} needs the aws command; anon=True does without") from None


def parse(url: str, storage_options: Mapping[str, Any]) -> Options:
    given = dict(storage_options)
    given |= given.pop("client_kwargs", None) or {}
    profile = given.pop("profile", None)
    if not profile and not os.environ.get("AWS_ACCESS_KEY_ID"):
        profile = os.environ.get("AWS_PROFILE")
    if profile and url.startswith("s3://") and not any(map(given.get, ("anon", "key", "credentials"))):
        _take_profile(profile, given)
    verify, source = given.pop("verify", True), given.pop("credentials", None)
    if not verify:
        raise ValueError("certificates are always checked; set verify to the file of your own")
    options = Options(
        given.pop("endpoint_url", None),
        given.pop("region_name", None),
        given.pop("key", None),
        given.pop("secret", None),
        given.pop("token", None),
        bool(given.pop("anon", False)),
        None if verify is True else os.fspath(verify),
        tuple(f"{name}: {value}" for name, value in given.pop("headers", {}).items()),
        to_milliseconds(given.pop("timeout", None), "timeout"),
        given.pop("attempts", 0),
        given.pop("forbidden_is_absent", False),
        None if source is None else functools.partial(_fetch_keys, source),
    )
    if given:
        raise TypeError(f"unknown storage_options: {', '.join(sorted(given))}")
    return options


def to_milliseconds(seconds: float | None, what: str) -> int:
    """0 stands for None."""
    if seconds is not None and not 0 <= seconds < 2**31 / 1000:
        raise ValueError(f"{what} must be None, or from 0 to two million seconds")
    return 0 if seconds is None else max(1, round(seconds * 1000))
