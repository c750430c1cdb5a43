"""An entry and offsets past 4 GiB, written by the command and read by zipfile and Info-ZIP: make zip-large."""

import subprocess
import zipfile
from collections.abc import Callable
from pathlib import Path

CHUNK = 1 << 26
SHARD = 65 * CHUNK


def test_an_archive_past_4_gib(command: Callable[..., bytes], tmp_path: Path) -> None:
    folder, archive = tmp_path / "a", tmp_path / "a.zip"
    layout = ["--dtype", "uint8", "--chunks", CHUNK, "--shards", SHARD, "--codec", "none", "--fill", 1]
    command("create", folder, "--shape", SHARD, *layout)
    with (tmp_path / "values").open("w+b") as values:
        values.seek(SHARD - 3)
        values.write(b"end")
        values.seek(0)
        command("write", folder, "--no-sync", stdin=values)
    command("copy", folder, archive, "--no-sync")
    with zipfile.ZipFile(archive) as opened:
        assert opened.getinfo("c/0").file_size == (folder / "c/0").stat().st_size > SHARD
        assert opened.getinfo("zarr.json").header_offset > SHARD and opened.testzip() is None
    command("attrs", archive, "--set", "n", "1", "--no-sync")
    subprocess.run(["unzip", "-tq", archive], check=True)
    assert command("cat", archive, "--raw", "--region", "-4:") == b"\0end"
