"""What the scenarios' processes do. A spawned process imports this, so it imports little."""

import multiprocessing
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import zarrh

PATIENCE = 1800


def _serve(start: Any, results: Any, work: Callable[..., Any], tasks: Sequence[tuple[Any, ...]]) -> None:  # noqa: ANN401
    start.wait(PATIENCE)
    try:
        results.put([work(*task) for task in tasks])
    except Exception as error:
        results.put(error)


def run(method: str, processes: int, work: Callable[..., Any], tasks: Sequence[tuple[Any, ...]]) -> list[Any]:
    """Shares the tasks among processes that start together. Forked ones inherit the handles in them, and spawned ones
    unpickle them. The results come in no set order."""
    context = multiprocessing.get_context(method)
    start, results = context.Barrier(processes), context.Queue()
    started = [
        context.Process(target=_serve, args=(start, results, work, tasks[i::processes])) for i in range(processes)
    ]
    for process in started:
        process.start()
    try:
        answers = [results.get(timeout=PATIENCE) for _ in started]
    finally:
        for process in started:
            process.kill()
            process.join()
    for answer in answers:
        if isinstance(answer, Exception):
            raise answer
    return [result for answer in answers for result in answer]


def write(array: zarrh.Array, index: object, values: object) -> None:
    array[index] = values


def read(array: zarrh.Array | str, first: int, end: int) -> tuple[int, int, np.ndarray]:
    opened = zarrh.open_group(array, mode="r")["values"] if isinstance(array, str) else array
    return first, end, opened[first:end]


def append(array: zarrh.Array, batch: int, size: int) -> None:
    array.append(np.arange(batch * size, (batch + 1) * size, dtype="int32"))


def batch_of(array: int, task: int, size: int) -> np.ndarray:
    """Finite float16 values, as their bits. The first is the task's number."""
    bits = np.random.default_rng([array, task]).integers(0, 0x7C00, size, dtype="uint16")
    bits[0] = task
    return bits


def append_to_many(path: str, task: int, arrays: int, size: int) -> None:
    for number in random.Random(task).sample(range(arrays), arrays):
        array = zarrh.open_array(path, path=f"many/{number}", shape=(0,), chunks=(65535,), dtype="float16")
        array.append(batch_of(number, task, size).view("float16"))


def commit(dataset: zarrh.Dataset, batch: int) -> None:
    dataset.append({"time": [2 * batch, 2 * batch + 1], "level": [batch, -batch], "note": [f"a{batch}", f"b{batch}"]})


def write_live(path: str, rounds: int, steps: int) -> int:
    for _ in range(rounds):
        group = zarrh.open_group(path, mode="w")
        numbers = group.create_array("numbers", shape=(0,), chunks=(2,), dtype="float64", fill_value=np.nan)
        words = group.create_array("words", shape=(0,), chunks=(3,), dtype=str)
        for step in range(steps):
            numbers.append([step])
            words.append([f"word {step}"])
    group.attrs["done"] = True
    return rounds


def read_live(path: str) -> int:
    """Returns how many reads found rows. While the group is recreated, it may be absent or its arrays replaced."""
    found, done = 0, False
    while not done:
        try:
            group = zarrh.open_group(path, mode="r")
            done = "done" in group.attrs
            numbers, words = group["numbers"][:], group["words"][:]
        except (FileNotFoundError, KeyError, zarrh.errors.StaleError):
            continue
        assert numbers.tolist() == list(range(len(numbers)))
        assert words.tolist() == [f"word {step}" for step in range(len(words))]
        found += len(words) > 0
    return found


def live(role: str, path: str) -> tuple[str, int]:
    return role, write_live(path, 10, 60) if role == "writer" else read_live(path)
