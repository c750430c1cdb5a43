"""gs:// on a mock, az:// on Azurite, and OME-Zarr on a web server. zarr-python writes the stores."""

import contextlib
import os
import subprocess

import clouds
import numpy as np
import pytest
import zarr
from client import BUILD, Client, Failure
from clouds import ACCOUNT, Google, signature
from proxy import Message, Proxy, answer
from servers import Server

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")
VALUES = np.random.default_rng(0).integers(1, 1 << 31, (400, 400), np.int32)
NAMES = ["a b+c", "sharded", "unwritten", "é&<%41"]


def files(folder, prefix=""):
    return {prefix + str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def values(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    group = zarr.create_group(folder)
    group.create_array("sharded", data=VALUES, chunks=(10, 10), shards=(400, 400), compressors=None)
    group.create_array("unwritten", shape=(2,), dtype="i4", fill_value=7)
    for name in (NAMES[0], NAMES[-1]):
        group.create_array(name, data=VALUES[:4, :4], chunks=(2, 2))
    plain = files(folder, "my data/")
    zarr.consolidate_metadata(folder)
    return plain | files(folder, "consolidated/")


@pytest.fixture(scope="module")
def azurite(tmp_path_factory, values):
    with clouds.azurite(tmp_path_factory.mktemp("azurite")) as server:
        for container, access in {"public": "container", "unlisted": "blob", "private": None}.items():
            server.create(container, access, values)
        yield server


class Cloud:
    """Both schemes lead to the proxy. So does any HTTPS address, which it refuses."""

    def __init__(self, proxy):
        self.proxy = proxy
        self.environment = os.environ | {
            "AZURE_STORAGE_SERVICE_ENDPOINT": f"{proxy.endpoint}/{ACCOUNT}",
            "STORAGE_EMULATOR_HOST": f"127.0.0.1:{proxy.port}",
            "https_proxy": proxy.endpoint,
        }

    def run(self, *arguments, status=0, **variables):
        result = subprocess.run([BUILD / "zarr", *arguments], env=self.environment | variables, capture_output=True)
        assert result.returncode == status, result.stderr
        assert b"sig=" not in result.stdout + result.stderr and Google.TOKEN.encode() not in result.stderr
        return result.stderr.decode() if status else result.stdout

    def children(self, url, **variables):
        return [line[2:].split("  ")[0] for line in self.run("info", url, **variables).decode().splitlines()[1:]]


def in_small_pages(request, forward):
    target = request.target + "&maxresults=2" * request.matches("comp=list")
    return forward(Message(f"GET {target} HTTP/1.1", request.headers))


@pytest.fixture
def azure(azurite):
    with contextlib.closing(Proxy(azurite)) as proxy:
        proxy.rule = in_small_pages
        yield Cloud(proxy)


@pytest.fixture
def google(values):
    with contextlib.closing(Proxy(Server(0))) as proxy:
        proxy.rule = Google(values)
        yield Cloud(proxy)


@pytest.mark.parametrize(
    ("name", "root", "query", "variables"),
    [
        ("azure", "az://public", "", {}),
        ("azure", "AZ://private/", "?" + signature("private", "rl"), {}),
        ("azure", "az://private", "", {"AZURE_STORAGE_SAS_TOKEN": "?" + signature("private", "rl")}),
        ("google", "gs://public", "", {}),
        ("google", "gs://private", "", {"GOOGLE_OAUTH_ACCESS_TOKEN": Google.TOKEN}),
    ],
    ids=["az", "az, signed URL", "az, signature in the environment", "gs", "gs, token"],
)
def test_reads_lists_and_copies(request, values, tmp_path, name, root, query, variables):
    cloud, url = request.getfixturevalue(name), f"{root}/my data"
    assert cloud.children(url + query, **variables) == NAMES
    assert cloud.run("cat", f"{url}/unwritten{query}", "--raw", **variables) == np.int32([7, 7]).tobytes()
    cloud.run("check", url + query, **variables)
    cloud.run("copy", url + query, tmp_path / "my data", **variables)
    assert files(tmp_path) == {key: value for key, value in values.items() if key.startswith("my data/")}
    assert "can only be read" in cloud.run("attrs", url + query, "--set", "a", "1", status=1, **variables)
    assert cloud.proxy.count("marker=|continuation-token=") > 0


@pytest.mark.parametrize(("name", "scheme"), [("azure", "az"), ("google", "gs")])
def test_the_library_reads_an_inner_chunk_by_ranges(request, name, scheme):
    cloud = request.getfixturevalue(name)
    endpoint = cloud.proxy.endpoint + f"/{ACCOUNT}" * (scheme == "az")
    with contextlib.closing(Client(os.environ | {"https_proxy": cloud.proxy.endpoint})) as client:
        client.call("open_store", url=f"{scheme}://public/my data", cloud_endpoint=endpoint)
        assert client.lines("list", path="") == NAMES
        client.call("open", path="sharded")
        assert np.array_equal(client.read((200, 30), (10, 10)), VALUES[200:210, 30:40])
        ranges = [sent.headers["range"] for sent in cloud.proxy.requests if sent.matches("c/0/0")]
        assert len(ranges) == (3 if scheme == "az" else 2)
        client.call("open_store", url=f"{scheme}://missing/my data", cloud_endpoint=endpoint, forbidden_is_absent=True)
        with pytest.raises(Failure, match="^ZARR_ERR_(IO|PERMISSION)"):
            client.call("open", path="sharded")


def test_where_azure_denies_listing_consolidated_metadata_serves(azure):
    assert azure.children("az://unlisted/consolidated") == NAMES
    assert azure.children(f"az://private/consolidated?{signature('private', 'r')}") == NAMES
    assert "listing was denied" in azure.run("info", "az://unlisted/my data", status=1)


def test_refusals_name_the_cause_and_no_secret(azure, google):
    expired = signature("private", "rl", "2020-01-01T00:00:00Z")
    for command in ("info", "cat", "check"):
        assert "HTTP 403" in azure.run(command, f"az://private/my data?{expired}", "--forbidden-is-absent", status=1)
    azure.run("info", "az://public", f"az://private?{expired}", status=2)
    good = {"AZURE_STORAGE_SAS_TOKEN": signature("private", "rl"), "GOOGLE_OAUTH_ACCESS_TOKEN": Google.TOKEN}
    assert "HTTP 403" in azure.run("info", "az://private/my data", "--anonymous", status=1, **good)
    assert "AccessDenied" in google.run("info", "gs://private/my data", "--anonymous", status=1, **good)
    assert "NoSuchBucket" in google.run("info", "gs://other/my data", status=1)
    for variable, cloud, url in zip(good, (azure, google), ("az://private", "gs://private"), strict=True):
        assert variable in cloud.run("info", url, status=1, **{variable: good[variable] + "\r"})
    assert "AZURE_STORAGE_ACCOUNT" in azure.run("info", "az://public", status=1, AZURE_STORAGE_SERVICE_ENDPOINT="")


def test_what_azure_documents_and_azurite_lacks(azure):
    """A hierarchical namespace lists directories as blobs, and what is not public is answered with 404."""
    directory = b"<Blob><Name>my data/d</Name><Properties><ResourceType>directory</ResourceType></Properties></Blob>"

    def rule(request, forward):
        reply = forward(request)
        reply.body = b"\xef\xbb\xbf" + reply.body.replace(b"</Blobs>", directory + b"</Blobs>")
        return reply

    with contextlib.closing(Client(azure.environment)) as client:
        client.call("open_store", url="az://public/my data")
        client.call("open", path="sharded")
        azure.proxy.rule = rule
        assert sorted(client.lines("keys")) == sorted([*NAMES, "zarr.json"])
        azure.proxy.rule = lambda *_: answer(404, "ResourceNotFound")
        with pytest.raises(Failure, match="PERMISSION"):
            client.read((0, 0), (1, 1))


def make_plate(folder, zarr_format):
    def group(path, **ome):
        attributes = {"ome": ome} if zarr_format == 3 and ome else ome
        return zarr.create_group(folder, path=path, attributes=attributes, zarr_format=zarr_format)

    def image(path, *levels):
        made = group(path, multiscales=[{"datasets": [{"path": level} for level in (*levels, "../up", 5)]}])
        for level in levels:
            made.create_array(level, data=VALUES[:4, :4], chunks=(2, 4))

    group("", plate={"wells": [{"path": "A/1"}, {"path": "A/12"}]})
    for well in ("A/1", "A/12"):
        group(well, well={"images": [{"path": "0"}]})
        image(f"{well}/0", "0", "half/image")
    group("A/1/0/labels", labels=["cells"])
    image("A/1/0/labels/cells", "0")


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_ome_zarr_on_a_web_server_is_listed_from_its_attributes(google, tmp_path, zarr_format):
    make_plate(tmp_path / "plate", zarr_format)
    zarr.create_group(tmp_path / "plain", attributes={"labels": ["a"]}, zarr_format=zarr_format)
    google.proxy.rule = Google(files(tmp_path))
    web = f"{google.proxy.endpoint}/public"
    for path in ("plate", "plate/A", "plate/A/1/0", "plate/A/1/0/labels"):
        assert google.children(f"{web}/{path}") == google.children(tmp_path / path) != []
    google.run("copy", f"{web}/plate", tmp_path / "copy")
    assert files(tmp_path / "copy") == files(tmp_path / "plate")
    assert "cannot list" in google.run("info", f"{web}/plain", status=1) and google.proxy.count("list-type|/up") == 0
