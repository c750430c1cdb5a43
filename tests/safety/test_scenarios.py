"""Work by several processes that goes wrong in zarr-python. A case named "control" has the protection off."""

import random
import struct
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import zarr
from many_arrays import count_whole_batches
from processes import UNDER_WINE, WorkerFailed, overtake, start_together
from zarr.core.buffer.cpu import Buffer

with_control = pytest.mark.parametrize("protected", [True, False], ids=["protected", "control"])


def create(crew, path, **layout):
    """With a codec that the Windows build has."""
    zarr.create_array(crew.directory, name=path, dtype="i4", compressors=zarr.codecs.BloscCodec(cname="lz4"), **layout)


def read(crew, path):
    return zarr.open_array(crew.directory / path, mode="r")[:]


def stray_files(crew):
    return list(crew.directory.rglob("*.__lock"))


def count_batches_in_place(crew, workers, size, path="log"):
    """Those that lie whole where their append said, in an array that holds nothing else."""
    landings = np.array([number for worker in workers for number in worker.numbers()]).reshape(-1, 2)
    stored = read(crew, path)
    assert len(stored) <= len(landings) * size
    return sum(
        np.array_equal(stored[at : at + size], np.arange(size) + batch * size)
        for batch, at in set(map(tuple, landings))
    )


def create_sharded(crew, chunks):
    shape = (chunks * 10,)
    create(crew, "sharded", shape=shape, chunks=(10,), shards=shape, fill_value=-1)


def count_right_chunks(crew):
    stored = read(crew, "sharded").reshape(-1, 10)
    return (stored == np.arange(stored.size).reshape(-1, 10)).all(axis=1).sum()


def tensorstore_writer(crew, index, workers, chunks):
    script = Path(__file__).with_name("tensorstore_writer.py")
    return crew.run(sys.executable, script, crew.directory / "sharded", str(index), str(workers), str(chunks))


def race_for_one_shard(crew, writers, chunks):
    """Our writes are the quicker, so small pauses spread them over the others'."""
    pauses = random.Random(1)
    for _ in range(chunks // len(writers)):
        for writer in writers:
            writer.await_word("ready")
        for writer in writers:
            writer.go()
            time.sleep(pauses.random() / 2000)
    for writer in writers:
        writer.output()


class TestEverywhere:
    """These also run under Wine."""

    @pytest.mark.parametrize(("batches", "size"), [(10, 100), (1000, 1000)])
    def test_append_from_32_processes_keeps_every_batch(self, crew, batches, size):
        settings = {"workers": 32, "batches": batches, "size": size}
        if UNDER_WINE:
            workers = [crew.worker("append", index=index, **settings) for index in range(32)]
        else:
            workers = [crew.worker("append", fork=True, **settings)]
        start_together(workers)
        assert count_batches_in_place(crew, workers, size) == batches
        assert stray_files(crew) == []

    @with_control
    def test_append_that_overtakes_another(self, crew, protected):
        settings = {"workers": 2, "batches": 2, "size": 100, "unlocked": not protected}
        create(crew, "log", shape=(0,), chunks=(4096,))
        workers = [crew.worker("append", index=0, hold="/c/", **settings), crew.worker("append", index=1, **settings)]
        overtake(*workers, protected)
        assert count_batches_in_place(crew, workers, 100) == (2 if protected else 1)

    def test_shard_keeps_256_writes_from_16_processes(self, crew):
        create_sharded(crew, 256)
        race_for_one_shard(crew, [crew.worker("write-chunks", index=i, workers=16, chunks=256) for i in range(16)], 256)
        assert count_right_chunks(crew) == 256
        assert stray_files(crew) == []

    @with_control
    def test_shard_write_that_overtakes_another(self, crew, protected):
        create_sharded(crew, 2)
        settings = {"workers": 2, "chunks": 2, "unlocked": not protected}
        first = crew.worker("write-chunks", index=0, hold="/c/", **settings)
        second = crew.worker("write-chunks", index=1, **settings)
        overtake(first, second, protected)
        first.output(), second.output()
        assert count_right_chunks(crew) == (2 if protected else 1)

    @pytest.mark.parametrize("by", ["directory", "bytes"] + ([] if UNDER_WINE else ["fork"]))
    @pytest.mark.parametrize(("shard", "protected"), [(20, True), (30, True), (90, True), (20, False)])
    def test_shards_handed_to_a_fresh_worker(self, crew, by, shard, protected):
        sent = crew.worker("hand-over", by=by, shard=shard, forgetful=not protected).output()
        want = [value if protected or value % 20 >= 10 else 0 for value in range(100)]
        if by == "fork":
            assert [int(word) for word in sent.split()] == want
        elif by == "bytes":
            assert crew.worker("receive").numbers(sent) == want
            assert zarr.open_array(unpack_image(sent), path="sharded", mode="r")[:].tolist() == want
        else:
            assert crew.worker("print").numbers() == want
            assert read(crew, "sharded").tolist() == want

    def test_live_readers_follow_a_group_that_is_recreated(self, crew):
        settings = {"generations": 4 if UNDER_WINE else 30, "rows": 20 if UNDER_WINE else 50}
        readers = [crew.worker("live-reader", **settings) for _ in range(1 if UNDER_WINE else 2)]
        start_together(readers)
        crew.worker("live-writer", **settings).output()
        rows = range(settings["rows"])
        assert [reader.numbers() for reader in readers] == [[len(rows)] * 2] * len(readers)
        assert read(crew, "live/values").tolist() == [row + 0.5 for row in rows]
        assert read(crew, "live/labels").tolist() == [f"row {row}" for row in rows]
        assert stray_files(crew) == []

    @with_control
    def test_live_reader_while_metadata_is_half_written(self, crew, protected):
        settings = {"generations": 1, "rows": 1}
        crew.worker("live-writer", hold="labels/zarr.json", in_place=not protected, **settings).await_word("held")
        reader = crew.worker("live-reader", once=True, **settings).await_word("ready").go()
        if protected:
            assert reader.numbers() == [0, 0]
        else:
            with pytest.raises(WorkerFailed, match="ZARR_ERR_METADATA"):
                reader.output()

    def test_a_file_that_a_reader_has_open_is_replaced_and_the_reader_keeps_the_old(self, crew):
        create_sharded(crew, 2)
        crew.worker("write-chunks", index=1, workers=2, chunks=2).await_word("ready").go().output()
        reader = crew.worker("print", hold_read="/c/").await_word("held")
        writer = crew.worker("write-chunks", index=0, workers=2, chunks=2).await_word("ready").go()
        writer.let_run(1)  # Without POSIX's rename it waits for the reader.
        assert reader.go().numbers() == [-1] * 10 + list(range(10, 20))
        writer.output()
        assert count_right_chunks(crew) == 2

    def test_a_group_is_recreated_while_a_reader_has_a_chunk_open(self, crew):
        crew.worker("live-writer", generations=1, rows=4).output()
        reader = crew.worker("live-reader", once=True, hold_read="values/c/").await_word("ready").go()
        reader.await_word("held")
        crew.worker("live-writer", generations=1, rows=1).output()
        assert reader.go().numbers() == [0, 1]
        assert read(crew, "live/values").tolist() == [0.5]
        assert stray_files(crew) == []

    def test_the_locks_of_a_killed_process_are_free(self, crew):
        settings = {"workers": 2, "batches": 2, "size": 100}
        victim = crew.worker("append", index=0, hold="/c/", **settings).await_word("ready").go().await_word("held")
        survivor = crew.worker("append", index=1, **settings).await_word("ready").go()
        victim.stop()
        assert count_batches_in_place(crew, [survivor], 100) == 1
        assert stray_files(crew) == []

    def test_paths_may_be_long_and_in_any_script(self, crew):
        crew.directory = crew.directory / "Größe-データ-🌡" / ("d" * 120) / ("e" * 120)
        path = "température/" + "ж" * 100
        worker = crew.worker("append", array=path, workers=1, batches=3, size=3000)
        start_together([worker])
        assert count_batches_in_place(crew, [worker], 3000, path) == 3


def unpack_image(image):
    """As docs/on-disk.md describes it."""
    assert image[:8] == b"zarr.h/1"
    crc = 0xFFFFFFFF
    for byte in image[:-4]:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    assert image[-4:] == struct.pack("<I", crc ^ 0xFFFFFFFF)
    values, rest = {}, image[8:-4]
    while rest:
        key, rest = rest.split(b"\0", 1)
        end = 8 + struct.unpack_from("<Q", rest)[0]
        values[key.decode()], rest = Buffer.from_bytes(rest[8:end]), rest[end:]
    assert list(values) == sorted(values)
    return zarr.storage.MemoryStore(values, read_only=True)


def test_forked_workers_write_planes_through_the_parents_handle(crew):
    crew.worker("write-planes").output()
    planes = zarr.open_array(crew.directory / "group/planes", mode="r")
    assert np.array_equal(planes[:], np.arange(5 << 20, dtype="f4").reshape(5, 1024, 1024))
    assert planes.attrs["parent_still_works"] is True


@pytest.mark.parametrize("chunk", [0, 500], ids=["automatic chunks", "a chunk for each thread"])
@pytest.mark.parametrize("reopen", [False, True], ids=["inherited", "reopened"])
def test_forked_workers_read_ranges_with_threads(crew, reopen, chunk):
    assert crew.worker("read-ranges", reopen=reopen, chunk=chunk).output().split() == [b"right"] * 99
    assert np.array_equal(read(crew, "group/table"), np.arange(200_000).reshape(10_000, 20) / 4)


@pytest.mark.parametrize("role", ["write-planes", "read-ranges"])
def test_control_forked_workers_hang_on_a_lasting_thread(crew, role):
    with pytest.raises(WorkerFailed) as failure:
        crew.worker(role, helper=True, chunk=500).output()
    assert str(failure.value).count("Alarm clock") == 5


def test_32_processes_open_or_create_100_arrays_and_append_to_each(crew):
    sizes = {"arrays": 100, "batches": 100, "size": 1000}
    crew.worker("append-to-many", workers=32, fork=True, **sizes).await_word("ready").go().output()
    assert count_whole_batches(crew.directory, **sizes) == 10_000
    assert stray_files(crew) == []


@with_control
def test_creator_that_overtakes_another(crew, protected):
    sizes = {"arrays": 1, "batches": 2, "size": 1000}
    first = crew.worker("append-to-many", index=0, workers=2, hold="0/zarr.json", unlocked=not protected, **sizes)
    second = crew.worker("append-to-many", index=1, workers=2, unlocked=not protected, **sizes)
    overtake(first, second, protected)
    first.output(), second.output()
    assert count_whole_batches(crew.directory, **sizes) == (2 if protected else 1)


def test_shard_keeps_256_writes_when_half_of_the_writers_are_tensorstore(crew):
    create_sharded(crew, 256)
    writers = [tensorstore_writer(crew, index, 8, 256) for index in range(4)]
    writers += [crew.worker("write-chunks", index=index, workers=8, chunks=256) for index in range(4, 8)]
    race_for_one_shard(crew, writers, 256)
    assert count_right_chunks(crew) == 256
    assert stray_files(crew) == []


@with_control
def test_tensorstore_overtakes_a_write_to_its_shard(crew, protected):
    create_sharded(crew, 2)
    ours = crew.worker("write-chunks", index=0, workers=2, chunks=2, hold="/c/", unlocked=not protected)
    theirs = tensorstore_writer(crew, 1, 2, 2)
    overtake(ours, theirs, protected)
    ours.output(), theirs.output()
    assert count_right_chunks(crew) == (2 if protected else 1)
