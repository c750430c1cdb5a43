"""aarch64 without the hardware: instructions counted under QEMU, and cycles from llvm-mca's models. Never times."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import zarr
from layouts import Layout
from measure import Figure, Plan, Ratio, Row
from native import BUILD, OURS
from numcodecs import AsType, Delta, FixedScaleOffset

from kernels import SHUFFLES

PROGRAM = BUILD / "builtin/arm_work"
MCA, MODELS, ITERATIONS = "llvm-mca-19", ("cortex-a53", "neoverse-n1"), 200
UNIT = "instructions/KiB, a count"


def count(name: str, work: list[object], expected: bytes) -> Figure:
    """Start-up costs cancel out between a run that does the work twice and one that does it once."""
    totals = []
    for repeats in 1, 2:
        program = [PROGRAM, "ours" if name == OURS else "blosc", repeats, *work]
        command = ["qemu-aarch64", "-plugin", BUILD / "count_plugin.so", *program]
        done = subprocess.run(list(map(str, command)), capture_output=True, check=True)
        if done.stdout != expected:
            raise SystemExit(f"bench: {name} gave wrong values on aarch64")
        totals.append(int(done.stderr))
    return Figure((totals[1] - totals[0]) * 1024 / len(expected))


def count_row(case: str, work: list[object], expected: bytes, target: float | None) -> Row:
    figures = {name: count(name, work, expected) for name in (OURS, "c-blosc")}
    ratio = Ratio("fewer than c-blosc", figures["c-blosc"].value / figures[OURS].value, target)
    return Row("aarch64 count", case, 1, UNIT, figures, [ratio])


def counts(plan: Plan) -> Iterator[Row]:
    if not PROGRAM.exists():
        print("skipped: aarch64 counts, which need what tools/setup-bench.sh installs")
        return
    for shuffle in SHUFFLES:
        source, expected = shuffle.input_and_output()
        source.tofile(plan.tmpfs / "block")
        work = [shuffle.name, plan.tmpfs / "block", shuffle.width]
        target = (4 if shuffle.bits else 8) if shuffle.undo else None
        yield count_row(f"{shuffle.name} {shuffle.width}", work, expected.tobytes(), target)
    for layout in plan.layouts:
        if layout.is_blosc and layout.chunks == Layout.chunks:
            chunk = replace(layout, name=f"read a chunk of {layout.name}", shape=layout.chunks)
            work = ["chunk", chunk.stored(plan.tmpfs), chunk.chunk_bytes]
            yield count_row(chunk.name, work, chunk.values.tobytes(), 1.5)
    yield from typed_loops(plan)


def typed_loops(plan: Plan) -> Iterator[Row]:
    """What a filter or a byte swap adds to reading an uncompressed chunk."""
    values = np.arange(1 << 16) % 1000
    stored_as = {
        "as they are": ("<i2", None),
        "delta": ("<i2", Delta("<i2")),
        "byte swap": (">i2", None),
        "int16 as float32": ("<f4", AsType("<i2", "<f4")),
        "scale and offset": ("<f4", FixedScaleOffset(0, 2, "<f4", "<i2")),
    }
    figures = {}
    for name, (dtype, codec) in stored_as.items():
        path, expected = plan.tmpfs / "typed", values.astype("<" + dtype[1:])
        layout = {"chunks": values.shape, "filters": codec, "compressors": None, "zarr_format": 2}
        zarr.create_array(path, data=values.astype(dtype), overwrite=True, **layout)
        figures[name] = count(OURS, ["chunk", path, expected.nbytes], expected.tobytes())
    yield Row("aarch64 count", "typed loops", 1, UNIT, figures, [])


def stored_bytes(loop: list[str]) -> int:
    """How much the loop's vector stores write."""
    total = 0
    for line in loop:
        if re.match(r"\s+st[rpu]r?\s+q", line):
            total += 16 * len(re.findall(r"\bq\d+", line))
        elif re.match(r"\s+st[1-4]\s", line):
            span = re.search(r"v(\d+)\.16b *- *v(\d+)", line)
            total += 16 * ((int(span[2]) - int(span[1])) % 32 + 1 if span else line.count(".16b"))
    return total


def main_loop(function: str) -> list[str]:
    """Of the backward branches' bodies, the one that stores the most for each instruction."""
    lines = function.splitlines()
    loops = []
    for end, line in enumerate(lines):
        branch = re.match(r"\s+(?:b\.?\w\w|b|cbn?z\s+\w+,)\s+(\.L\w+)$", line)
        if branch and f"{branch[1]}:" in lines[:end]:
            body = lines[lines.index(f"{branch[1]}:") : end + 1]
            loops.append([line for line in body if not line.lstrip().startswith(".")])
    return max(loops, key=lambda loop: stored_bytes(loop) / len(loop))


def cycles(loop: list[str], model: str) -> float:
    command = [MCA, "-mtriple=aarch64", f"-mcpu={model}", f"-iterations={ITERATIONS}"]
    report = subprocess.run(command, input="\n".join(loop), capture_output=True, text=True, check=True).stdout
    return int(re.findall(r"Total Cycles:\s+(\d+)", report)[0]) / ITERATIONS


def modelled_cycles(_: Plan) -> Iterator[Row]:
    assembly = BUILD / "neon_loops.s"
    if not assembly.exists() or shutil.which(MCA) is None:
        print(f"skipped: {MCA}, which tools/setup-bench.sh installs")
        return
    for name, function in re.findall(r"^loop_(\w+):$(.*?)^\s+\.size", assembly.read_text(), re.M | re.S):
        loop = main_loop(function)
        figures = {model: Figure(cycles(loop, model) * 1024 / stored_bytes(loop)) for model in MODELS}
        yield Row("NEON loop", name.replace("_", " "), 1, "cycles/KiB, a model's count", figures, [])
