"""How the command is linked: statically for aarch64, without libcurl, and on the host, where it loads libcurl late."""

import io
import os
import subprocess
from pathlib import Path

import numpy as np
import zarr
from PIL import Image

ARM = Path(os.environ.get("BUILD", "build"), "aarch64-linux-gnu/zarr")


def on_arm(*arguments, status=0, stdin=b""):
    result = subprocess.run(
        ["qemu-aarch64", "-cpu", "cortex-a53", ARM, *arguments], input=stdin, capture_output=True, timeout=120
    )
    assert result.returncode == status, result.stderr
    return result.stderr.decode() if status else result.stdout


def test_it_needs_no_loader():
    assert b"ld-linux-aarch64" not in ARM.read_bytes()[:4096]


def test_it_copies_checks_and_draws(tmp_path):
    values = (np.arange(60 * 50) % 251).astype("u1").reshape(60, 50)
    np.save(tmp_path / "in.npy", values)
    on_arm("copy", tmp_path / "in.npy", tmp_path / "a.zip", "--chunks", "10,25", "--shards", "30,50", "--codec", "zstd")
    with zarr.storage.ZipStore(tmp_path / "a.zip", mode="r") as store:
        assert np.array_equal(zarr.open_array(store, mode="r")[:], values)
    assert on_arm("check", tmp_path / "a.zip").startswith(b"no damage in 2 ")
    assert np.array_equal(Image.open(io.BytesIO(on_arm("cat", tmp_path / "a.zip", "--png"))), values)


def test_it_has_unicode_without_the_c_librarys_modules(tmp_path):
    np.save(tmp_path / "in.npy", np.array([("é🌍",)], [("é", "U2")]))
    on_arm("copy", tmp_path / "in.npy", tmp_path / "a")
    assert on_arm("cat", tmp_path / "a").decode() == '("é🌍")\n'


def test_it_says_what_a_url_needs():
    assert "libcurl" in on_arm("info", "http://127.0.0.1:1/a", status=1)


def test_it_reads_and_prints_csv(tmp_path):
    on_arm("create", tmp_path, "--columns", "time:int64,temp:float32", "--units", "time=hours since 2024-01-01")
    on_arm("append", tmp_path, "--csv", stdin=b"temp;time\n1,5;02.01.2024\n")
    assert on_arm("cat", tmp_path, "--csv") == b"time,temp\n24,1.5\n"


def test_only_a_url_loads_libcurl(command, tmp_path):
    """The libcurl that is found first here has none of the functions."""
    subprocess.run(["cc", "-shared", "-x", "c", "-", "-o", tmp_path / "libcurl.so.4"], input=b"int a;", check=True)
    env = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    command("create", tmp_path / "a", "--shape", "2", "--dtype", "uint8", env=env)
    assert "libcurl.so.4 lacks curl_" in command("info", "http://127.0.0.1:1/a", status=1, env=env)
    (tmp_path / "libcurl.so.4").write_bytes(b"")
    assert "URLs need libcurl: " in command("info", "http://127.0.0.1:1/a", status=1, env=env)
