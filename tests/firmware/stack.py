"""Prints the deepest stack below a function, from GCC's call graph: stack.py GRAPH.ci FUNCTION.

The store's callbacks and the C library's mem* and str* functions are not counted. Recursion counts to a stated depth.
"""

import re
import sys
from functools import cache
from pathlib import Path

# How often a function may be on the stack at once: a shard and its chunk; the folders of a key of rank 3.
DEPTHS = {"zarri_read_unit": 2, "zarri_write_unit": 2, "zarri_list_path": 4, "zarri_list_visit": 4, "zarri_list": 2}
# Where the library calls itself through a pointer, or through a store's `list`. A caller that GCC may inline is also
# listed under the function that it then lies in.
CHUNK_READERS = ["zarri_blosc_read", "zarri_crc32c_decode"]
POINTERS = {
    "zarri_job_run": ["zarri_run_object", "zarri_read_object", "zarri_replace_locked", "zarri_try_object"],
    "zarri_job_spread": ["zarri_run_object"],
    "zarri_run_object": ["zarri_read_object", "zarri_replace_locked", "zarri_try_object"],
    "zarri_read_unit": ["zarri_read_chunk"],
    "zarri_write_unit": ["zarri_write_chunk"],
    "zarri_codec_parse": ["zarri_blosc_parse", "zarri_crc32c_parse"],
    "zarri_chain_read": CHUNK_READERS,
    "zarri_decode_into": CHUNK_READERS,
    "zarri_read_chunk": CHUNK_READERS,
    "zarri_chain_write": ["zarri_blosc_write", "zarri_crc32c_encode"],
    "zarri_write_chunk": ["zarri_blosc_write", "zarri_crc32c_encode"],
    "zarri_blosc_encode_frame": ["zarri_fill_from_walk"],
    "zarri_frame_exchange": ["zarri_unshuffle_scalar", "zarri_shuffle_scalar"],
    "zarri_exchange_bits": ["zarri_unpack_bits_scalar", "zarri_pack_bits_scalar"],
    "zarri_blosc_read": ["zarri_unshuffle_scalar", "zarri_unpack_bits_scalar"],
    "zarri_crc32c_check": ["zarri_crc32c_scalar"],
    "zarri_crc32c_decode": ["zarri_crc32c_scalar"],
    "zarri_crc32c_encode": ["zarri_crc32c_scalar"],
    "zarri_text_build": ["zarri_build_v3", "zarri_build_group", "zarri_build_reshaped"],
    "zarri_each_ancestor": ["zarri_inspect_ancestor", "zarri_ensure_group"],
    "zarri_list_path": ["zarri_list_visit"],
    "zarri_list_visit": ["zarri_check_key", "zarri_take_key"],
    "zarri_take_key": ["zarri_pick_leftover"],
    "zarri_allocate_with": ["zarri_pool_allocate", "zarri_pool_allocate_lasting"],
    "zarri_release": ["zarri_pool_release"],
}


def bare(title: str) -> str:
    return title.rpartition(":")[2].partition(".")[0]


def main() -> None:
    graph = Path(sys.argv[1]).read_text()
    frames: dict[str, int] = {}
    for title, size, kind in re.findall(r'title: "([^"]+)" label: "[^"]*?(\d+) bytes \(([a-z,]+)\)', graph):
        if kind == "dynamic":
            sys.exit(f"{title} has a frame of unbounded size")
        frames[title] = int(size)
    linked = {bare(name) for name in Path(sys.argv[1]).with_suffix(".symbols").read_text().split()}
    frames = {title: size for title, size in frames.items() if bare(title) in linked}
    calls: dict[str, set[str]] = {title: set() for title in frames}
    for caller, callee in re.findall(r'sourcename: "([^"]+)" targetname: "([^"]+)"', graph):
        calls.get(caller, set()).add(callee)
    for caller in frames:
        calls[caller] |= {title for title in frames if bare(title) in POINTERS.get(bare(caller), [])}
    called = set().union(*calls.values())
    roots = [title for title in frames if bare(title) == sys.argv[2]]
    unplaced = {bare(title) for title in frames if title not in called and bare(title).startswith("zarri_")}

    @cache
    def reaches(start: str, goal: str) -> bool:
        seen, waiting = set(), list(calls[start])
        while waiting and goal not in seen:
            title = waiting.pop()
            waiting += [] if title in seen else calls.get(title, [])
            seen.add(title)
        return goal in seen

    @cache
    def deepest(title: str, above: tuple[str, ...]) -> tuple[int, tuple[str, ...]]:
        if title not in frames or above.count(title) >= DEPTHS.get(bare(title), 1):
            return 0, ()
        above = tuple(sorted((*above, title))) if reaches(title, title) else ()
        size, path = max((deepest(callee, above) for callee in calls[title]), default=(0, ()))
        return frames[title] + size, (f"{bare(title)}:{frames[title]}", *path)

    # A function that is reached through a pointer which the table above lacks could be anywhere.
    margin = max((deepest(title, ())[0] for title in frames if bare(title) in unplaced), default=0)
    size, path = deepest(roots[0], ())
    print(size + margin, *path, f"unplaced:{margin}", *sorted(unplaced))


if __name__ == "__main__":
    main()
