"""The races on real data. Every contestant allocates its result."""

import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import blosc2_peer
import floor
import native
import numpy as np
import peers
import zarr
from cases import CONTESTS, Case, Contest
from layouts import chunk_bytes_stored
from measure import Entry, Plan, Ratio, Row, over, race, use_cores
from native import FLOOR, OURS
from peers import PEERS, TENSORSTORE, ZARR_PYTHON, Preparation, Work

COMMAND = native.BUILD.parent / "zarr"
BATCH_ROWS, PLACE = 2048, (40, 70)


@dataclass
class Race:
    """One contest's entries, as they are gathered."""

    plan: Plan
    case: Case
    threads: int
    cleanup: ExitStack
    entries: list[Entry] = field(default_factory=list)
    stored_bytes: dict[str, int] = field(default_factory=dict)
    amount: int = 0  # Bytes of values that one run moves.

    @property
    def stored(self) -> Path:
        return self.case.stored(self.plan.tmpfs)

    @property
    def written(self) -> Path:
        return self.plan.tmpfs / "written"

    def add_reader(self, name: str, opener: Callable[[], object], read: Callable, expected: np.ndarray) -> None:
        def is_right(result: object) -> bool:
            return result.dtype.name == expected.dtype.name and np.array_equal(result, expected)

        self.amount = expected.nbytes
        self.entries.append(Entry(name, lambda: partial(read, opener()), is_right))

    def add_readers(self, path: Path, ours: Callable | None, index: object, dtype: str | None = None) -> None:
        """The peers take `index` as NumPy would. The floor takes every chunk of an array without shards."""
        expected = self.case.sample()[index].astype(dtype or self.case.sample().dtype)

        def with_zarr_python(array: zarr.Array) -> np.ndarray:
            return array[index] if dtype is None else array[index].astype(dtype)

        def with_tensorstore(array: peers.ts.TensorStore) -> np.ndarray:
            return (array if dtype is None else array.astype(dtype))[index].read().result()

        if ours is not None:
            self.add_reader(OURS, partial(native.Array, path, self.threads), ours, expected)
        for opener in peers.zarr_python_openers(path, self.threads):
            self.add_reader(ZARR_PYTHON, opener, with_zarr_python, expected)
        if not self.case.delta:  # tensorstore has no filters.
            opener = partial(peers.open_tensorstore, path, self.threads)
            self.add_reader(TENSORSTORE, opener, with_tensorstore, expected)
        if self.case.shards is None:
            self.entries.append(Entry(FLOOR, floor.reader(self.case, floor.whole_files(path), self.threads)))

    def add_writers(self, ours: Preparation) -> None:
        values = self.case.sample()

        def on_empty_array(prepare: Preparation) -> Work:
            self.case.create(self.written)
            return prepare()

        def verify(name: str, _: object) -> bool:
            self.stored_bytes[name] = chunk_bytes_stored(self.written)
            return np.array_equal(zarr.open_array(self.written)[...], values)

        self.amount = values.nbytes
        for name, prepare in (OURS, ours), *peers.writers(self.written, self.threads, values):
            if name != TENSORSTORE or not self.case.delta:
                self.entries.append(Entry(name, partial(on_empty_array, prepare), partial(verify, name)))
        self.entries.append(Entry(FLOOR, floor.writer(self.case, self.stored, self.written, self.threads)))

    def add_blosc2(self, work: str) -> None:
        case = self.case
        if not case.is_plain_blosc:
            return
        if not blosc2_peer.PYTHON.exists():
            print(f"skipped: {blosc2_peer.NAME}, which tools/setup-bench.sh installs")
            return
        settings = {"codec": case.codec.removeprefix("blosc-"), "shuffle": case.shuffle, "level": case.level}
        settings |= {"chunks": case.chunks, "threads": self.threads}
        order = self.cleanup.enter_context(blosc2_peer.started(self.plan.tmpfs, case.sample(), settings))
        order("create")
        order("write")

        def prepare() -> Work:
            order("create" if work == "write" else "drop")
            return partial(order, work)

        self.entries.append(Entry(blosc2_peer.NAME, prepare, lambda _: order("check")))


def whole_reader(values: np.ndarray) -> Callable[[native.Array], np.ndarray]:
    return lambda array: array.read(np.empty_like(values))


def read(race: Race) -> None:
    race.add_readers(race.stored, whole_reader(race.case.sample()), ...)
    race.add_blosc2("read")


def cold_read(race: Race) -> None:
    path = race.case.stored(race.plan.disk)

    def uncached(prepare: Preparation) -> Work:
        work = prepare()
        for file, _, _ in floor.whole_files(path):
            with file.open("rb") as opened:
                os.fdatasync(opened.fileno())
                os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return work

    race.add_readers(path, whole_reader(race.case.sample()), ...)
    race.entries = [Entry(entry.name, partial(uncached, entry.prepare), entry.verify) for entry in race.entries]


def write(race: Race) -> None:
    race.add_writers(lambda: partial(native.Array(race.written, race.threads).write, race.case.sample()))
    race.add_blosc2("write")


def convert(race: Race) -> None:
    shape = race.case.sample().shape
    race.add_readers(race.stored, lambda array: array.read_as_float32(np.empty(shape, "float32")), ..., "float32")


def step(race: Race) -> None:
    values, index = race.case.sample(), np.s_[::2, ::2]
    shape = values[index].shape
    race.add_readers(race.stored, lambda array: array.read_box((0, 0), (2, 2), np.empty(shape, values.dtype)), index)


def series(race: Race) -> None:
    values = race.case.sample()

    def ours(array: native.Array) -> np.ndarray:
        return array.read_box((0, *PLACE), (1, 1, 1), np.empty((len(values), 1, 1), values.dtype)).ravel()

    race.add_readers(race.stored, ours, (slice(None), *PLACE))


def batch(race: Race) -> None:
    values = race.case.sample()
    rows = np.random.default_rng(3).choice(len(values), BATCH_ROWS, replace=False)
    shape = (len(rows), values.shape[1])
    race.add_readers(race.stored, lambda array: array.read_rows(rows, np.empty(shape, values.dtype)), rows)
    places = floor.chunks_of_rows(race.case, race.stored, rows.tolist())
    race.entries.append(Entry(FLOOR, floor.reader(race.case, places, race.threads)))


def command_cat(race: Race) -> None:
    """The whole process is timed, into /dev/null. Its output is checked in a run of its own."""
    command = [COMMAND, "cat", race.stored, "--raw", "--threads", str(race.threads)]
    work = partial(subprocess.run, command, stdout=subprocess.DEVNULL, check=True)
    expected = race.case.sample().tobytes()
    race.entries.append(Entry(OURS, lambda: work, lambda _: subprocess.check_output(command) == expected))
    race.add_readers(race.stored, None, ...)


def command_write(race: Race) -> None:
    source = race.plan.tmpfs / "input"
    race.case.sample().tofile(source)

    def work() -> None:
        with source.open("rb") as opened:
            command = [COMMAND, "write", race.written, "--no-sync", "--threads", str(race.threads)]
            subprocess.run(command, stdin=opened, check=True)

    race.add_writers(lambda: work)


WORKS: dict[str, Callable[[Race], None]] = {
    "read": read,
    "cold read": cold_read,
    "write": write,
    "convert": convert,
    "step": step,
    "series": series,
    "batch": batch,
    "zarr cat --raw": command_cat,
    "zarr write": command_write,
}


def row_of(plan: Plan, contest: Contest, threads: int) -> Row:
    with ExitStack() as cleanup:
        gathered = Race(plan, contest.case, threads, cleanup)
        WORKS[contest.work](gathered)
        figures = race(plan, gathered.amount / 1e6, gathered.entries)
    zarr_peers, of_floor = [name for name in PEERS if name in figures], over(figures, OURS, FLOOR)
    near_floor = contest.or_of_floor is not None and of_floor >= contest.or_of_floor
    ratios = [
        Ratio("peer", over(figures, OURS, *zarr_peers), 1 if near_floor else contest.target),
        Ratio(FLOOR, of_floor, contest.or_of_floor if near_floor else None),
    ]
    if blosc2_peer.NAME in figures:
        ratios.append(Ratio(blosc2_peer.NAME, over(figures, OURS, blosc2_peer.NAME), 1))
    if sizes := gathered.stored_bytes:
        ratios.append(Ratio("peer's bytes", sizes[OURS] / min(sizes[name] for name in zarr_peers), at_most=1.03))
    return Row(contest.work, contest.title, threads, "MB/s", figures, ratios)


def rows(plan: Plan) -> Iterator[Row]:
    threads = max(plan.threads)
    use_cores(threads)
    for contest in CONTESTS:
        if contest.name in plan.contests:
            yield row_of(plan, contest, threads)
