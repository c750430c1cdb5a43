"""Working memory for each thread, as a counting allocator sees it."""

import ctypes as c
import math
from collections.abc import Iterator

import native
import numpy as np
import peers
from layouts import Layout
from measure import Figure, Plan, Ratio, Row, use_cores


class ZstdParameters(c.Structure):
    _fields_ = [("fields", c.c_uint * 7)]


def codec_context(layout: Layout, writing: bool) -> int:
    """What the compression library itself says that it needs."""
    codecs = native.library(native.PLAIN)
    if layout.codec != "zstd":
        return codecs.LZ4_sizeofState() if layout.is_blosc and writing else 0
    if not writing:
        return codecs.ZSTD_estimateDCtxSize()
    codecs.ZSTD_getCParams.restype = ZstdParameters
    return codecs.ZSTD_estimateCCtxSize_usingCParams(codecs.ZSTD_getCParams(0, *native.sizes(layout.chunk_bytes, 0)))


def allowance(layout: Layout, writing: bool) -> int:
    index = 16 * math.prod(layout.shards) // math.prod(layout.chunks) + 4 if layout.shards else 0
    return 2 * layout.chunk_bytes + index + codec_context(layout, writing)


def memory_of_layout(plan: Plan, layout: Layout, threads: int) -> Row:
    reader = native.Array(layout.stored(plan.tmpfs), threads, counts_memory=True)
    read_back = reader.read(np.empty_like(layout.values))
    path = plan.tmpfs / "written"
    layout.create(path)
    writer = native.Array(path, threads, counts_memory=True).write(read_back)
    if not peers.holds(path, layout.values):
        raise SystemExit(f"bench: {native.OURS} gave wrong values")
    figures, ratios = {}, []
    for work, array in ("read", reader), ("write", writer):
        used, allowed = array.working_memory / threads, allowance(layout, array is writer)
        figures |= {work: Figure(used / 1024), f"{work} allowance": Figure(allowed / 1024)}
        ratios.append(Ratio(f"{work} allowance", used / allowed, at_most=1))
    return Row("memory", layout.name, threads, "KiB a thread", figures, ratios)


def memory(plan: Plan) -> Iterator[Row]:
    for threads in plan.threads:
        use_cores(threads)
        for layout in plan.layouts:
            yield memory_of_layout(plan, layout, threads)
