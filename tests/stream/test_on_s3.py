"""Streams to MinIO."""

import signal
import sys
from pathlib import Path

import pytest
import zarr
from streaming import Film

sys.path.append(str(Path(__file__).parent.parent / "remote"))
import servers

servers.isolate()


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    with servers.minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


class Place:
    def __init__(self, minio, prefix):
        self.s3, self.prefix, self.url = minio.client(), prefix, f"s3://{servers.PUBLIC}/{prefix}"
        self.ours, self.peers = {"env": minio.environment()}, {"storage_options": minio.storage_options()}

    def objects(self):
        """Chunks and shards, with their ETags."""
        found = self.s3.list_objects_v2(Bucket=servers.PUBLIC, Prefix=f"{self.prefix}/").get("Contents", [])
        return {item["Key"].split("/c/")[1]: item["ETag"] for item in found if "/c/" in item["Key"]}

    def uploads(self):
        found = self.s3.list_multipart_uploads(Bucket=servers.PUBLIC).get("Uploads", [])
        return [upload for upload in found if upload["Key"].startswith(f"{self.prefix}/")]

    def steps(self):
        try:
            return zarr.open_array(self.url, mode="r", **self.peers).shape[0]
        except FileNotFoundError:
            return None


@pytest.fixture
def place(minio, tmp_path):
    return Place(minio, tmp_path.name)


def send(process, frames):
    process.stdin.write(frames.tobytes())
    process.stdin.flush()


@pytest.mark.parametrize("options", ["--chunks 2,1,32,32 --shards 4,2,32,64", "--format 2 --chunks 2,2,32,64"])
def test_flushing_padding_and_resuming(place, options):
    film = Film((6, 2, 33, 40), f"{options} --flush 2", 2)
    assert b"7 whole frames are stored" in film.run(place.url, frames=slice(7), **place.ours).stderr
    done = film.run(place.url, "--resume", frames=slice(7, None), **place.ours)
    assert done.returncode == 0, done.stderr
    assert film.check(place.url, **place.peers) == {6}


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_an_open_shard_shows_nothing_until_it_is_published(place, ending):
    """Frames of 2 MiB, so the shard is an upload in parts. It continues one that holds a published frame."""
    film = Film((16, 1024, 1024), "--shards 16,1024,1024 --codec none")
    film.run(place.url, frames=slice(1), check=True, **place.ours)
    before = place.objects()
    with film.start(place.url, "--resume", "--buffer", "1", **place.ours) as process:
        send(process, film.frames[1:14])
        servers.await_truth(place.uploads)
        assert place.objects() == before and film.check(place.url, **place.peers) == {1}
        process.send_signal(ending)
        assert process.wait(60) == -ending
    (steps,) = film.check(place.url, **place.peers)
    assert steps == 1 if ending == signal.SIGKILL else steps >= 13
    left = place.uploads()
    assert len(left) == (ending == signal.SIGKILL)
    film.run(place.url, "--resume", frames=slice(steps, None), check=True, **place.ours)
    assert film.check(place.url, **place.peers) == {16} and place.uploads() == left


def test_whole_chunks_go_early_but_only_beyond_the_shape(place):
    """A step of 24 MiB is more than a stage keeps in memory."""
    film = Film((2, 12, 1024, 1024), "--codec none")
    with film.start(place.url, **place.ours) as process:
        send(process, film.frames[:11])
        servers.await_truth(lambda: len(place.objects()) >= 8 and place.steps() is not None)
        assert place.steps() == 0
        servers.await_truth(
            lambda: "Contents" not in place.s3.list_objects_v2(Bucket=servers.PUBLIC, Prefix=f"{place.prefix}/.node")
        )
        process.kill()
    film.frames[:11] = 0  # These are stored as nothing, so what the kill left must go.
    film.run(place.url, "--resume", check=True, **place.ours)
    assert film.check(place.url, **place.peers) == {2} and place.uploads() == []


def test_a_stream_that_fails_leaves_no_upload(place):
    film = Film((16, 1024, 1024), "--shards 16,1024,1024 --codec none")
    with film.start(place.url, **place.ours) as process:
        send(process, film.frames[:12])
        servers.await_truth(place.uploads)
        film.run(place.url, "--resume", frames=slice(2), check=True, **place.ours)
        process.stdin.close()
        assert process.wait(60) == 1 and b"the length is 2, not 0" in process.stderr.read()
    assert film.check(place.url, **place.peers) == {2} and place.uploads() == []
