"""The directory store's system calls, seen and failed through strace.

power_cuts.c assumes that a commit is atomic, and durable after the next barrier. On a file system that takes a sync of
the file before its rename, and of each changed directory afterwards.
"""

import itertools
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import zarr
from processes import BUILD

OLD = np.arange(1, 21, dtype="<i4").reshape(5, 4)
NEW = np.arange(101, 121, dtype="<i4").reshape(5, 4)
CHANGES = {
    "append": (["append"], np.vstack([OLD, NEW])),
    "write": (["write"], NEW),
    "shrink": (["resize", "--shape", "1,4"], OLD[:1]),
    "grow": (["resize", "--shape", "9,4"], np.vstack([OLD, np.zeros((4, 4))])),
    "attribute": (["attrs", "--set", "unit", "1"], OLD),
    "overwrite": (["create", "--overwrite", "--shape", "2,4", "--dtype", "int32"], np.zeros((2, 4))),
}


def prepare(path, leftovers=False):
    array = zarr.create_array(path, shape=OLD.shape, chunks=(2, 2), dtype="i4", overwrite=True)
    array[:] = OLD
    if leftovers:
        metadata = (path / "zarr.json").read_bytes()
        array.append(OLD)
        (path / "zarr.json").write_bytes(metadata)


def trace(folder, path, arguments, *strace_options, given=NEW):
    """Returns the command's result, and its successful calls: each a name, and the paths that it names."""
    log = folder / "trace"
    command = [BUILD / "zarr", arguments[0], path, *arguments[1:]]
    if arguments[0] in ("append", "write", "resize"):
        command += ["--threads", "1"]
    strace = ["strace", "-f", "-y", "-s", "0", "-o", log, *strace_options]
    result = subprocess.run(strace + command, input=given.tobytes(), capture_output=True)
    calls = []
    for name, inside in re.findall(r"^\d+ +(\w+)\((.*)\) += \d", log.read_text(), re.MULTILINE):
        paths = [Path(found) for found in re.findall(r'["<](/[^">]*)', inside) if found.startswith(str(folder))]
        if paths:
            calls.append((re.sub("at2?$", "", name), paths))
    return result, calls


def violations(calls):
    found, unsynced = [], set()
    metadata_unsynced = None
    for name, paths in calls:
        target = paths[-1]
        changes_key = name in ("rename", "unlink") and not target.name.endswith(".__lock")
        if name == "rename" and paths[0] in unsynced:
            found.append(f"{target} appears before its bytes are synced")
        if changes_key and metadata_unsynced is not None:
            found.append(f"{target} changes before the metadata is synced")
        if changes_key and target.name == "zarr.json" and unsynced - {paths[0]}:
            found.append(f"the metadata changes before {unsynced} are synced")
        if name == "pwrite64":
            unsynced.add(target)
        elif name == "fsync":
            unsynced.discard(target)
            metadata_unsynced = None if target == metadata_unsynced else metadata_unsynced
        elif name == "rmdir" and target in unsynced:
            unsynced = unsynced - {target} | {target.parent}
        elif changes_key:
            unsynced.add(target.parent)
            metadata_unsynced = target.parent if target.name == "zarr.json" else None
    return found + [f"{path} is never synced" for path in unsynced] + unanchored_files(calls)


def unanchored_files(calls):
    """A new directory must be durable before a file appears in it, since others then rely on it."""
    found, new_folders = [], set()
    for name, paths in calls:
        if name == "mkdir":
            new_folders.add(paths[0])
        elif name == "fsync":
            new_folders = {folder for folder in new_folders if folder.parent != paths[0]}
        elif name == "rename" and new_folders & set(paths[1].parents):
            found.append(f"{paths[1]} appears in a directory that may vanish")
    return found


@pytest.mark.parametrize("change", CHANGES)
def test_syncs_come_in_the_order_that_the_model_assumes(tmp_path, change):
    arguments, want = CHANGES[change]
    prepare(tmp_path / "a", leftovers=change == "grow")
    result, calls = trace(tmp_path, tmp_path / "a", arguments)
    assert result.returncode == 0
    assert "rename" in dict(calls)
    assert violations(calls) == []
    assert np.array_equal(zarr.open_array(tmp_path / "a")[:], want)


@pytest.mark.parametrize("change", CHANGES)
def test_control_without_syncs_the_order_is_broken(tmp_path, change):
    prepare(tmp_path / "a", leftovers=change == "grow")
    result, calls = trace(tmp_path, tmp_path / "a", CHANGES[change][0] + ["--no-sync"])
    assert result.returncode == 0
    assert "fsync" not in dict(calls)
    assert violations(calls) != []


def test_new_ancestors_are_synced(tmp_path):
    _, calls = trace(tmp_path, tmp_path / "x/y/a", ["create", "--shape", "0", "--dtype", "int32"])
    assert {tmp_path, tmp_path / "x", tmp_path / "x/y"} <= {paths[0] for name, paths in calls if name == "fsync"}
    assert violations(calls) == []


def test_each_version_gets_a_time_of_its_own(tmp_path):
    """tensorstore knows a version by inode and time. Inodes recur, and older kernels tick only every few ms."""
    prepare(tmp_path / "a")
    _, calls = trace(tmp_path, tmp_path / "a", ["write"])
    stamped = [paths[0] for name, paths in calls if name == "utimens"]
    assert stamped == [paths[0] for name, paths in calls if name == "rename"]
    assert len(stamped) == 6


def test_an_append_within_a_chunk_takes_four_syncs(tmp_path):
    zarr.create_array(tmp_path / "a", shape=(5, 4), chunks=(100, 4), dtype="i4")[:] = OLD
    _, calls = trace(tmp_path, tmp_path / "a", ["append"])
    synced = [str(paths[0].relative_to(tmp_path)) for name, paths in calls if name == "fsync"]
    assert synced == ["a/c/0/0.__lock", "a/c/0", "a/zarr.json.__lock", "a"]


@pytest.mark.parametrize(
    ("call", "errno", "words"),
    [("fsync", "EIO", b"Input/output error"), ("pwrite64", "ENOSPC", b"No space"), ("/^rename", "EIO", b"replace")],
)
def test_a_failed_call_fails_the_append_and_the_old_data_stays(tmp_path, call, errno, words):
    path, landed = tmp_path / "a", []
    for number in itertools.count(1):
        prepare(path)
        result, _ = trace(tmp_path, path, ["append"], "-e", f"inject={call}:error={errno}:when={number}")
        if "INJECTED" not in (tmp_path / "trace").read_text():
            break
        stored = zarr.open_array(path)[:]
        landed.append(len(stored) > len(OLD))
        assert result.returncode == 1
        assert words in result.stderr
        assert np.array_equal(stored, np.vstack([OLD, NEW]) if landed[-1] else OLD)
        assert list(path.rglob("*.__lock")) == []
    # Only the sync that follows the new shape comes too late to take it back.
    assert landed == [False] * (len(landed) - 1) + [call == "fsync"]


def test_a_file_system_without_locks_is_refused(tmp_path):
    prepare(tmp_path / "a")
    result, _ = trace(tmp_path, tmp_path / "a", ["append"], "-e", "inject=fcntl:error=ENOLCK")
    assert result.returncode == 1
    assert b"single_writer" in result.stderr
    assert np.array_equal(zarr.open_array(tmp_path / "a")[:], OLD)
