"""The parts of a large value go up side by side, within the memory that the store was given."""

import threading

import numpy as np
import pytest
from client import Failure
from proxy import Trap, answer, lose_answer
from servers import PUBLIC

PART = 5 << 20


class Rounds:
    """A rule that holds parts back until a whole round has come, and notes any part that comes before its round."""

    def __init__(self, sizes):
        self.barriers = [barrier for size in sizes for barrier in [threading.Barrier(size)] * size]
        self.answered, self.early = set(), []

    def __call__(self, request, forward):
        if not request.matches("partNumber"):
            return forward(request)
        index = int(request.target.split("partNumber=")[1].split("&")[0]) - 1
        barrier = self.barriers[index]
        if not self.answered >= set(range(self.barriers.index(barrier))):
            self.early.append(index)
        barrier.wait(60)
        reply = forward(request)
        self.answered.add(index)
        return reply


def values(parts):
    """The last part has four bytes."""
    return np.arange((parts - 1) * PART // 4 + 1, dtype=np.int32)


@pytest.mark.parametrize(
    ("options", "staging", "rounds"),
    [
        ({}, False, [6, 1]),
        ({"upload_memory": PART}, False, [2, 2]),
        ({"upload_memory": 1}, False, [1, 1]),
        ({"pool_bytes": PART + (1 << 20)}, False, [1, 1]),
        ({"pool_bytes": 2 * PART + (1 << 20), "upload_memory": 8 * PART}, False, [2, 1]),
        ({}, True, [1, 1, 1]),
    ],
)
def test_parts_go_in_rounds(connect, proxy, place, options, staging, rounds):
    client, data = connect(proxy, part_bytes=PART, attempts=1, **options), values(sum(rounds))
    for key in ("first", "once the memory is back")[: 2 if "upload_memory" in options else 1]:
        proxy.rule = rule = Rounds(rounds)
        client.call("put", data, key=key, staging=staging)
        assert place.get(key) == data.tobytes() and rule.early == [] and len(rule.answered) == sum(rounds)


def test_only_the_part_that_failed_is_repeated(connect, proxy, place):
    proxy.rule = Trap("partNumber=2", lose_answer)
    connect(proxy, part_bytes=PART).call("put", values(3), key="a")
    assert place.get("a") == values(3).tobytes() and proxy.count("partNumber=[13]") == 2


def test_a_refused_part_leaves_nothing(connect, proxy, place, s3):
    proxy.rule = Trap("partNumber=1", lambda *_: answer(507, "XMinioStorageFull"))
    with pytest.raises(Failure, match="NO_SPACE"):
        connect(proxy, part_bytes=PART).call("put", values(3), key="a")
    assert place.keys() == set() and s3.list_multipart_uploads(Bucket=PUBLIC).get("Uploads", []) == []
