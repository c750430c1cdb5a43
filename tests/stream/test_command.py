"""zarr stream, as zarr-python, tensorstore and ome-zarr-py read it."""

import fcntl
import json
import os
import re
import resource
import signal
import subprocess
import termios
import time
from pathlib import Path

import numpy as np
import pytest
import zarr
from streaming import BUILD, Film, pyramid

STACKS = (5, 2, 3, 37, 50)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def await_steps(array, steps):
    deadline = time.monotonic() + 60
    while not (array / "zarr.json").exists() or zarr.open_array(array, mode="r").shape[0] < steps:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def await_reading(pipe):
    deadline = time.monotonic() + 60
    while any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4))):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def ome_zarr_reads(path):
    script = [Path(os.environ["DEPS"], "ome/bin/python"), Path(__file__).with_name("read_image.py"), path]
    return json.loads(subprocess.run(script, check=True, stdout=subprocess.PIPE).stdout)


@pytest.mark.parametrize(
    ("options", "levels"),
    [("", 0), ("--format 2 --chunks 2,1,2,16,16", 2), ("--chunks 1,1,2,16,16 --shards 2,1,4,32,32 --buffer 1", 3)],
)
def test_frames_are_stored(tmp_path, options, levels):
    film = Film(STACKS, options, levels)
    done = film.run(tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert film.check(tmp_path) == {5}
    assert list(tmp_path.rglob("*.__lock")) == []


@pytest.mark.parametrize(("options", "chunks"), [("", (1, 600, 854)), ("--shards 8,1031,2560", (1, 1031, 640))])
def test_frames_are_cut_into_equal_tiles(tmp_path, options, chunks):
    Film((1, 1200, 2560), options).run(tmp_path, check=True)
    assert zarr.open_array(tmp_path, mode="r").chunks == chunks


@pytest.mark.parametrize("frame", [(3,), (700, 800)])
def test_the_buffers_are_used_again(tmp_path, frame):
    steps = 3_000_000 // np.prod(frame) if len(frame) > 1 else 400_000
    film = Film((steps, *frame), "--buffer 2M --no-sync" + " --chunks 100000,3" * (len(frame) == 1))
    assert film.run(tmp_path).returncode == 0
    assert film.check(tmp_path) == {steps}


@pytest.mark.parametrize(
    ("zarr_format", "method", "shift"), [(2, "mean", 0.375), (3, "mean", 0.375), (3, "nearest", 0)]
)
def test_ome_zarr_opens_the_image(tmp_path, zarr_format, method, shift):
    units = "second,,micrometer,micrometer,micrometer"
    film = Film(STACKS, f"--format {zarr_format} --method {method} --scales 60,,2,0.25,0.25 --axis-units {units}", 3)
    assert film.run(tmp_path).returncode == 0
    image = ome_zarr_reads(tmp_path)
    assert image["version"] == {2: "0.4", 3: "0.5"}[zarr_format]
    assert image["levels"] == [level.tolist() for level in pyramid(film.values, 3, method)]
    assert [(axis["name"], axis["type"], axis.get("unit", "")) for axis in image["axes"]] == list(
        zip("tczyx", ["time", "channel", "space", "space", "space"], units.split(","), strict=True)
    )
    scale, translation = image["transforms"][2]
    assert (scale["scale"], translation["translation"]) == ([60, 1, 2, 1, 1], [0, 0, 0, shift, shift])


def test_input_that_ends_early_is_kept_and_reported(tmp_path):
    film = Film(STACKS, "--chunks 2,1,2,16,16 --shards 4,1,2,32,32", 2)
    done = film.run(tmp_path, frames=slice(8), extra=b"abc")
    assert done.returncode == 1
    assert b"8 whole frames are stored, but not the 3 bytes after them; the last step has 2 of 6" in done.stderr
    group = zarr.open_group(tmp_path, mode="r")
    assert group.attrs["frames_recorded"] == 8
    stored = group["0"][...].reshape(12, 37, 50)
    assert np.array_equal(stored[:8], film.frames[:8]) and not stored[8:].any()
    assert film.run(tmp_path, "--resume", frames=slice(8, None)).returncode == 0
    assert film.check(tmp_path) == {5}
    assert "frames_recorded" not in zarr.open_consolidated(tmp_path, mode="r").attrs


def test_input_is_replayed_from_any_frame_that_is_stored(tmp_path):
    film = Film(STACKS, "--chunks 2,1,2,16,16", 2)
    assert film.run(tmp_path, "--resume", "--from", "1").returncode == 1 and files(tmp_path) == {}
    film.run(tmp_path, "--resume", "--from", "0", frames=slice(8))
    film.run(tmp_path, "--resume", "--from", "3", frames=slice(3, None), check=True)
    assert film.check(tmp_path) == {5}


def test_an_array_of_zarr_python_is_resumed(tmp_path):
    film = Film((7, 37, 50), "")
    zarr.create_array(tmp_path, data=film.values[:3], chunks=(2, 16, 16), shards=(4, 32, 32))
    assert film.run(tmp_path, "--resume", frames=slice(3, None)).returncode == 0
    assert film.check(tmp_path) == {7}


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("", 1, "already exists"),
        ("--resume --method max", 1, "the same method"),
        ("--resume --from 31", 1, "would leave a gap: 30 frames"),
        ("--resume --overwrite", 2, "exclude each other"),
        ("--overwrite --dims t,z,c,y,x", 1, "out of OME-Zarr's order"),
        ("--overwrite --scales 1,2", 1, "--scales has 2 entries"),
        ("--overwrite --scales 1,1,1,0,1", 2, "a number above 0"),
        ("--overwrite --method median", 2, "unknown --method"),
        ("--overwrite --format 2 --shards 1,1,1,37,50", 1, "need format 3"),
    ],
)
def test_a_refusal_changes_nothing(tmp_path, options, status, words):
    film = Film(STACKS, "", 2)
    film.run(tmp_path, check=True)
    before = files(tmp_path)
    done = film.run(tmp_path, *options.split())
    assert done.returncode == status and words in done.stderr.decode()
    assert files(tmp_path) == before


def test_an_archive_is_refused(tmp_path):
    assert b"cannot go into a zip archive" in Film(STACKS, "").run(tmp_path / "film.zip").stderr
    assert files(tmp_path) == {}


def test_overwriting_keeps_other_files(tmp_path):
    Film(STACKS, "", 3).run(tmp_path, check=True)
    (tmp_path / "notes.txt").write_text("mine")
    (film := Film((2, 9, 9), "", 2)).run(tmp_path, "--overwrite", check=True)
    assert film.check(tmp_path) == {2}
    assert {path.name for path in tmp_path.iterdir()} == {"0", "1", "notes.txt", "zarr.json"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_publishes_what_has_come(tmp_path, number):
    film = Film((9, 4, 5), "--shards 6,4,5", 2)
    with film.start(tmp_path, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as process:
        process.stdin.write(film.values.tobytes() + b"abc")  # So small that one read takes it all.
        process.stdin.flush()
        await_steps(tmp_path / "0", 6)
        process.send_signal(number)
        assert process.wait(60) == -number
        assert b"stopped; 9 whole frames are stored" in process.stderr.read()
    assert film.check(tmp_path) == {9}
    assert list(tmp_path.rglob("*.__lock")) == []


def test_input_is_read_while_a_publish_waits(tmp_path):
    film = Film((40, 256, 256), "--shards 2,256,256")
    with film.start(tmp_path) as process:
        process.stdin.write(film.frames[0].tobytes())
        process.stdin.flush()
        await_reading(process.stdin)  # Opening the stream takes the lock too.
        while True:
            lock = (tmp_path / ".node.__lock").open("a")
            fcntl.lockf(lock, fcntl.LOCK_EX)
            if os.fstat(lock.fileno()).st_nlink > 0:
                break
        process.stdin.write(film.frames[1:].tobytes())  # Five times what the pipe holds.
        process.stdin.close()
        assert film.check(tmp_path) == {0}
        lock.close()
    assert process.returncode == 0 and film.check(tmp_path) == {40}


def test_a_full_disk_ends_it_without_waiting_for_input(tmp_path):
    film = Film((12, 64, 64), "--shards 8,64,64 --flush 2 --codec none", 2)
    limit = (5 * film.frames[0].nbytes,) * 2
    with film.start(tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)) as process:
        process.stdin.write(film.frames[:6].tobytes())
        process.stdin.flush()
        assert process.wait(60) == 1 and b"0/c/0/0/0" in process.stderr.read()
    assert film.check(tmp_path) == {4}
    assert list(tmp_path.rglob("*.__lock")) == []
    film.run(tmp_path, "--resume", frames=slice(4, None), check=True)
    assert film.check(tmp_path) == {12}
    subprocess.run([BUILD / "zarr", "check", tmp_path], check=True)


@pytest.mark.parametrize("options", ["--shards 2,1,3,37,50 --flush 6", "--format 2 --flush 6"])
def test_chunks_are_durable_before_a_shape_shows_them(tmp_path, options):
    film, log = Film(STACKS, f"{options} --threads 1", 2), tmp_path / "log"
    traced = ["strace", "-fy", "-o", log, "-e", "trace=pwrite64,write,fsync,fdatasync,rename,renameat"]
    subprocess.run([*traced, *film.command(tmp_path / "film")], input=film.values.tobytes(), check=True)
    unsynced, shapes = set(), 0
    for call, rest in re.findall(r"^\d+ +(\w+)\((.*)", log.read_text(), re.M):
        paths = [Path(path) for path in re.findall(f'[<"]({re.escape(str(tmp_path))}[^>"]*)', rest)]
        if "sync" in call:
            unsynced -= set(paths)
        elif "write" in call:
            unsynced |= set(paths)
        elif call.startswith("rename"):
            assert paths[0] not in unsynced
            is_shape = paths[1].name in ("zarr.json", ".zarray") and paths[1].parent.name in film.arrays
            shapes += is_shape
            chunk_folders = [path for path in unsynced if path.is_dir() and len(path.relative_to(tmp_path).parts) > 2]
            assert not (is_shape and chunk_folders)
            unsynced.add(paths[1].parent)
    assert shapes == 12 and not [path for path in unsynced if path.is_dir()]
