"""Processes that commit to one dataset and are killed, judged by xarray. A "control" appends array by array."""

import contextlib
import json
import os
import random
import select
import shutil
import signal
import subprocess
import time
from collections import Counter

import pytest
from commits import IN_FULL, SIZE, expect_last_label, landings_of, whole_batches
from processes import BUILD, PATIENCE, UNDER_WINE, start_together

VARIABLES = 3
FOR_EVER = 100_000
WHOLE, UNEQUAL, AHEAD = "whole", "unequal", "ahead of the copy"
everywhere = pytest.mark.parametrize(
    ("zarr_format", "path"), [(3, ""), (2, ""), (3, "site/mast"), (2, "site/mast")], ids=str
)


def command(*arguments):
    subprocess.run([BUILD / "zarr", *arguments], check=True, stdout=subprocess.DEVNULL)


def race_to_commit(crew, workers, batches, variables=20, **settings):
    settings |= {"workers": workers, "batches": batches, "size": SIZE, "variables": variables, "chunk_rows": 100}
    processes = [crew.worker("commit", index=index, **settings) for index in range(workers)]
    start_together(processes)
    landings = landings_of([process.output() for process in processes])
    assert len(landings) == batches
    assert whole_batches(crew.directory, landings, variables).sizes["time"] == batches * SIZE
    assert not list(crew.directory.rglob("*.__lock"))


class TestEverywhere:
    @pytest.mark.parametrize("zarr_format", [2, 3])
    def test_racing_processes_land_each_batch_once_in_21_arrays(self, crew, zarr_format):
        workers, batches = (32, 1000) if IN_FULL else (4, 12) if UNDER_WINE else (32, 160)
        race_to_commit(crew, workers, batches, format=zarr_format)


def test_racing_conditional_commits_land_once(crew):
    race_to_commit(crew, 8, 64, VARIABLES, conditional=True, labelled=True)


def test_control_racing_processes_mix_their_rows(crew):
    with pytest.raises(AssertionError):
        for _ in range(20):
            race_to_commit(crew, 16, 64, one_by_one=True)
            shutil.rmtree(crew.directory)


class Logger:
    """A writer that is started again and again on one dataset, and all that it has acknowledged."""

    def __init__(self, crew, zarr_format, path, **settings):
        self.crew, self.format, self.path, self.folder = crew, zarr_format, path, crew.directory / path
        self.settings = {"format": zarr_format, "dataset": path, "variables": VARIABLES, "size": SIZE, **settings}
        self.landings, self.runs, self.random = {}, 0, random.Random(1)

    def start(self, batches=FOR_EVER):
        self.runs += 1
        self.process = self.crew.worker(
            "commit", workers=1, first=self.runs * FOR_EVER, batches=batches, labelled=True, **self.settings
        )
        self.process.await_word("ready").go()
        os.set_blocking(self.process.child.stdout.fileno(), False)
        return self

    def take_landings(self):
        self.landings |= landings_of([self.process.child.stdout.readall() or b""])

    def own_lengths(self):
        documents = self.folder.glob("*/zarr.json" if self.format == 3 else "*/.zarray")
        return {json.loads(document.read_bytes())["shape"][0] for document in documents}

    def state(self):
        copy = json.loads((self.folder / ("zarr.json" if self.format == 3 else ".zmetadata")).read_bytes())
        entry = (
            copy["consolidated_metadata"]["metadata"]["time"] if self.format == 3 else copy["metadata"]["time/.zarray"]
        )
        own = self.own_lengths()
        return UNEQUAL if len(own) > 1 else WHOLE if own == {entry["shape"][0]} else AHEAD

    def stop_at(self, state):
        child = self.process.child
        while True:
            child.send_signal(signal.SIGSTOP)
            assert os.WIFSTOPPED(os.waitpid(child.pid, os.WUNTRACED)[1])
            if self.state() == state:
                return
            self.take_landings()
            child.send_signal(signal.SIGCONT)
            time.sleep(self.random.random() / 5000)

    def kill(self, state=None):
        """At a random moment after the first commit, or at one when the store is in that state."""
        select.select([self.process.child.stdout], [], [], PATIENCE)
        time.sleep(self.random.random() / 300)
        if state is not None:
            self.stop_at(state)
        self.process.child.kill()
        assert self.process.child.wait() == -signal.SIGKILL
        self.take_landings()
        self.crew.processes.remove(self.process)
        self.process.stop()

    def check(self, root=None):
        """Gives the length that xarray finds through the root."""
        dataset = whole_batches(root or self.crew.directory, self.landings, VARIABLES, group=self.path or None)
        if not self.settings.get("one_by_one"):
            expect_last_label(dataset)
        return dataset.sizes["time"]


def changes_after_a_kill(logger):
    root, folder = logger.crew.directory, logger.folder
    return [
        ("attrs", folder / "time", "--set", "run", str(logger.runs)),
        ("attrs", folder / "v2", "--set", "run", str(logger.runs)),
        ("attrs", folder, "--set", "run", str(logger.runs)),
        ("consolidate", folder),
        ("consolidate", root),
    ]


def kill_and_check(logger, kills):
    """A row that xarray has shown counts as acknowledged, so the length never falls."""
    states, shown, copied = Counter(), 0, logger.crew.directory.with_name("copy.zarr")
    for kill in range(kills):
        logger.start().kill([None, UNEQUAL, None, AHEAD][kill % 4])
        lengths = [shown, logger.check()]
        states[logger.state()] += 1
        command("copy", logger.crew.directory, copied)
        assert logger.check(copied) >= lengths[-1]
        shutil.rmtree(copied)
        changes = changes_after_a_kill(logger)
        for change in logger.random.sample(changes, len(changes)):
            command(*change)
        lengths.append(logger.check())
        assert lengths == sorted(lengths)
        shown = lengths[-1]
    return states


@everywhere
def test_xarray_opens_whole_commits_after_each_kill(crew, zarr_format, path):
    logger = Logger(crew, zarr_format, path, chunk_rows=1000)
    print(dict(kill_and_check(logger, 125 if IN_FULL else 8)))
    logger.start(batches=1).process.child.wait()
    logger.take_landings()
    assert logger.own_lengths() == {logger.check()}
    assert not (logger.folder / ".zcommit").exists()


def test_control_a_kill_leaves_what_xarray_cannot_open(crew):
    with pytest.raises(ValueError, match="conflicting sizes"):
        logger = Logger(crew, 3, "", one_by_one=True)
        logger.start().kill(UNEQUAL)
        command("consolidate", crew.directory)
        logger.check()


@contextlib.contextmanager
def changing_siblings(crew, zarr_format):
    """A dataset grows beside the first, and an array there is replaced and gets an attribute, again and again."""
    Logger(crew, zarr_format, "site/buoy").start()
    zarr, spare = BUILD / "zarr", crew.directory / "site/spare"
    script = f"""set -e; while true; do {zarr} create {spare} --shape 1 --dtype int8 --overwrite
                 {zarr} attrs {spare} --set a 1; done >/dev/null"""
    changer = crew.run("bash", "-c", script)
    yield
    assert changer.child.poll() is None, changer.child.stderr.read()


@everywhere
def test_xarray_opens_whole_commits_at_any_moment(crew, zarr_format, path):
    logger, lengths = Logger(crew, zarr_format, path).start(), set()
    with changing_siblings(crew, zarr_format) if path else contextlib.nullcontext():
        while len(lengths) < (100 if IN_FULL else 8):
            logger.take_landings()
            lengths.add(logger.check())
            assert logger.process.child.poll() is None


def test_control_xarray_fails_beside_a_live_writer(crew):
    logger = Logger(crew, 3, "", one_by_one=True).start()
    with pytest.raises(ValueError, match="conflicting sizes"):
        for _ in range(1000):
            logger.take_landings()
            logger.check()
