"""Writes a run's headline rows into the manual: report.py RESULTS.json PAGE.md CHART.svg README.md"""

import json
import re
import sys
from html import escape
from pathlib import Path

from cases import CONTESTS
from measure import Figure, Ratio, Row
from native import FLOOR, OURS
from package import NAME
from peers import TENSORSTORE, ZARR_PYTHON

GENERATED = re.compile(r"(?<=<!-- make bench-docs writes from here -->\n).*(?=<!-- to here. -->)", re.S)
COLOURS = {OURS: "#0072b2", ZARR_PYTHON: "#e69f00", TENSORSTORE: "#009e73", FLOOR: "#999999"}
LABEL_WIDTH, LONGEST_BAR, BAR_HEIGHT, GROUP_GAP, TOP = 220, 440, 11, 10, 40
READ, BOXES = "read from Python", "boxes from Python"
BLOSC = ["Blosc-LZ4, float32", "Blosc-LZ4, uint8"]
# The README's lines, by their first cell, and the work and the cases whose range each gives.
SUMMARIES = {
    "whole Blosc-LZ4 reads, from Python": (READ, BLOSC),
    "whole zstd reads, from Python": (READ, ["zstd"]),
    "whole gzip reads, from Python": (READ, ["gzip"]),
    "small random boxes of Blosc-LZ4, from Python": (BOXES, BLOSC),
    "whole Blosc-LZ4 writes from C, on tmpfs without syncs": ("write", [*BLOSC, "Blosc-LZ4, int16"]),
}


def load_row(saved: dict) -> Row:
    figures = {name: Figure(**figure) for name, figure in saved["figures"].items()}
    return Row(**saved | {"figures": figures, "ratios": [Ratio(**ratio) for ratio in saved["ratios"]]})


def peer_ratio(row: Row) -> float:
    return row.ratios[0].value


def title(row: Row) -> str:
    return f"{row.work}: {row.case}"


def table(rows: list[Row]) -> str:
    lines = ["| work | MB/s of values | x the faster peer | target | x the floor |", "| --- " * 5 + "|"]
    for row in rows:
        peer, floor = row.ratios[:2]
        ratio = f"**{peer.value:.2f}**" if peer.missed else f"{peer.value:.2f}"
        target = f"{floor.at_least:g} of the floor" if floor.has_target else f"{peer.at_least:g}"
        lines.append(f"| {title(row)} | {row.figures[OURS].value:.0f} | {ratio} | {target} | {floor.value:.2f} |")
    return "\n".join(lines)


def python_table(rows: list[Row]) -> str:
    lines = ["| through `zarrh` | speed | x the faster peer | x our C |", "| --- " * 4 + "|"]
    for row in rows:
        ratios = [f"**{ratio.value:.2f}**" if ratio.missed else f"{ratio.value:.2f}" for ratio in row.ratios]
        cells = [f"{row.work.split()[0]}: {row.case}", f"{row.figures[NAME].value:.0f} {row.unit}", *ratios, ""]
        lines.append(f"| {' | '.join(cells[:4])} |")
    return "\n".join(lines)


def text(x: float, y: float, words: str, size: int = 12) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" font-size="{size}">{escape(words)}</text>'


def bar(x: float, y: float, width: float, name: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{BAR_HEIGHT - 1}" fill="{COLOURS[name]}"/>'


def chart(rows: list[Row]) -> str:
    """Each group of bars is scaled to its longest."""
    group_height = len(COLOURS) * BAR_HEIGHT + GROUP_GAP
    shapes = [text(8, 21, "MB/s, scaled row by row")]
    for index, name in enumerate(COLOURS):
        x = LABEL_WIDTH + 110 * index
        shapes += [bar(x, 12, BAR_HEIGHT, name), text(x + 16, 21, name)]
    for group, row in enumerate(rows):
        speeds = {name: row.figures[name].value for name in COLOURS if name in row.figures}
        shapes.append(text(8, TOP + (group + 0.4) * group_height, title(row)))
        for index, (name, speed) in enumerate(speeds.items()):
            y, width = TOP + group * group_height + index * BAR_HEIGHT, LONGEST_BAR * speed / max(speeds.values())
            shapes += [bar(LABEL_WIDTH, y, width, name), text(LABEL_WIDTH + width + 4, y + 9, f"{speed:.0f}", 10)]
    size = f'width="{LABEL_WIDTH + LONGEST_BAR + 50}" height="{TOP + len(rows) * group_height}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif"><rect {size} fill="white"/>'
    return "\n".join([opening, *shapes, "</svg>\n"])


def with_summaries(readme: str, rows: dict[tuple[str, str], Row]) -> str:
    for label, (work, cases) in SUMMARIES.items():
        ratios = sorted(peer_ratio(rows[work, case]) for case in cases)
        span = " to ".join(dict.fromkeys(f"{ratio:.1f}" for ratio in (ratios[0], ratios[-1])))
        readme, found = re.subn(rf"(?<=\| {re.escape(label)} \| ).*?(?= times)", span, readme)
        if found != 1:
            raise SystemExit(f"report: the README has no line for {label}")
    return readme


def main() -> None:
    results_path, page, picture, readme = map(Path, sys.argv[1:])
    results = json.loads(results_path.read_text())
    measured = {(saved["work"], saved["case"]): load_row(saved) for saved in results["rows"]}
    rows = {contest.name: measured.get((contest.work, contest.title)) for contest in CONTESTS}
    from_python = [row for row in measured.values() if row.work in (READ, BOXES)]
    if None in rows.values() or not from_python:
        raise SystemExit("report: the last run lacks some rows; run make bench without ROWS or ONLY")
    shown = [rows[contest.name] for contest in CONTESTS if contest.headline]
    met, slowest = sum(not row.ratios[0].missed for row in rows.values()), min(rows.values(), key=peer_ratio)
    parts = [
        f"Measured with {slowest.threads} threads on: {results['setting']}.",
        table(shown),
        f"Misses are in bold. Of all {len(rows)} rows, {met} meet their target. "
        f'The lowest ratio is {peer_ratio(slowest):.2f}, for "{title(slowest)}".',
        f"![The same rows beside the peers and the floor]({picture.name})",
        "From Python, the targets are 0.95 of our C for whole reads, and 3 times the peer for boxes of Blosc-LZ4:",
        python_table(from_python),
    ]
    readme.write_text(with_summaries(readme.read_text(), measured))
    page.write_text(GENERATED.sub(lambda _: "\n" + "\n\n".join(parts) + "\n\n", page.read_text()))
    picture.write_text(chart(shown))


if __name__ == "__main__":
    main()
