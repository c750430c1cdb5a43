"""The peers read while a stream runs and after it is killed. STREAM_KILLS says how often that happens."""

import contextlib
import os
import random
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest
from streaming import Film

FILMS = {
    "shards": Film((24, 2, 33, 40), "--chunks 1,1,16,32 --shards 4,2,32,32 --dims t,c,y,x", 2),
    "deep chunks": Film((24, 33, 40), "--chunks 4,16,32 --shards 8,32,32 --flush 3", 2),
    "v2": Film((12, 3, 33, 40), "--format 2 --chunks 3,2,32,32 --flush 4", 2),
    "one array": Film((24, 2, 33, 40), "--chunks 2,1,16,32 --shards 6,2,32,32 --flush 5"),
}
KILLS = int(os.environ.get("STREAM_KILLS", "16"))


@pytest.fixture(scope="module")
def killer(tmp_path_factory):
    library = tmp_path_factory.mktemp("killer") / "kill_at.so"
    source = Path(__file__).parents[1] / "peers/kill_at.c"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", library, "-ldl"], check=True)
    return library


def resume(film, path):
    """Without input, this only settles what a kill left. Returns the number of the next frame."""
    film.run(path, "--resume", frames=slice(0), check=True)
    (steps,) = film.check(path)
    return steps * film.per_step


def feed(process, frames, pause):
    with contextlib.suppress(BrokenPipeError), process.stdin:
        for frame in frames:
            process.stdin.write(frame.tobytes())
            process.stdin.flush()
            time.sleep(pause)


@pytest.mark.parametrize("name", FILMS)
def test_a_kill_leaves_only_right_frames(tmp_path, killer, name):
    """Two kills in three come just before a rename or a removal, and the third at any moment."""
    film, chance = FILMS[name], random.Random(name)
    path, done, kills = tmp_path / "0", 0, 0
    resume(film, path)
    while kills < KILLS // len(FILMS):
        is_timed = kills % 3 == 2
        preload = {} if is_timed else {"LD_PRELOAD": str(killer), "KILL_AT": str(chance.randint(1, 45))}
        with film.start(path, "--resume", env=os.environ | preload) as process:
            if is_timed:
                threading.Timer(chance.uniform(0.005, 0.05), process.kill).start()
            feed(process, film.frames[done:], 0.002 * is_timed)
        assert process.returncode in (0, -signal.SIGKILL)
        kills += process.returncode != 0
        assert min(film.check(path)) * film.per_step >= done
        done = resume(film, path)
        if done == len(film.frames):
            path = tmp_path / str(int(path.name) + 1)
            done = resume(film, path)
    film.run(path, "--resume", frames=slice(done, None), check=True)
    assert film.check(path) == {film.shape[0]}
    assert list(tmp_path.rglob("c/**/*.__lock")) == []


@pytest.mark.parametrize("change", range(1, 30, 1 if KILLS >= 200 else 4))
def test_a_kill_while_the_image_is_made(tmp_path, killer, change):
    film = FILMS["v2" if change % 8 < 4 else "shards"]
    killed = film.run(tmp_path, env=os.environ | {"LD_PRELOAD": str(killer), "KILL_AT": str(change)})
    assert killed.returncode == -signal.SIGKILL
    film.run(tmp_path, "--resume", frames=slice(resume(film, tmp_path), None), check=True)
    assert film.check(tmp_path) == {film.shape[0]}


@pytest.mark.parametrize("name", ["shards", "v2"])
def test_peers_read_all_through_a_stream(tmp_path, name):
    film, seen, deadline = FILMS[name], set(), time.monotonic() + 120
    resume(film, tmp_path)
    with film.start(tmp_path, "--resume") as process:
        for part in range(6):
            frames = film.frames[part * len(film.frames) // 6 :][: len(film.frames) // 6]
            process.stdin.write(frames.tobytes())
            process.stdin.flush()
            seen |= film.check(tmp_path)
            while part == 2 and film.shape[0] // 2 not in seen:  # Half of the film ends with a whole shard or chunk.
                assert process.poll() is None and time.monotonic() < deadline
                seen |= film.check(tmp_path)
        process.stdin.close()
        while process.poll() is None:
            seen |= film.check(tmp_path)
    assert process.returncode == 0 and film.check(tmp_path) == {film.shape[0]}
