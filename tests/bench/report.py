"""Writes a run's results into the manual: report.py RESULTS.json PAGE.md CHART.svg"""

import json
import sys
from html import escape
from pathlib import Path

from measure import Figure, Ratio, Row
from native import FLOOR, OURS, PLAIN
from peers import TENSORSTORE, ZARR_PYTHON

MARKER = "<!-- make bench-docs writes everything below. -->"
COLOURS = {OURS: "#0072b2", ZARR_PYTHON: "#e69f00", TENSORSTORE: "#009e73", PLAIN: "#cc79a7", FLOOR: "#999999"}
LABEL_WIDTH, PANEL_WIDTH, LONGEST_BAR, BAR_HEIGHT, GROUP_GAP, TOP = 100, 360, 300, 11, 12, 60


def load_row(saved: dict) -> Row:
    figures = {name: Figure(**figure) for name, figure in saved["figures"].items()}
    return Row(**saved | {"figures": figures, "ratios": [Ratio(**ratio) for ratio in saved["ratios"]]})


def table(rows: list[Row]) -> str:
    works = list(dict.fromkeys(row.work for row in rows))
    lines = ["| work | case | threads | ratios (target) | unit | figures |", "| --- " * 6 + "|"]
    for row in sorted(rows, key=lambda row: works.index(row.work)):
        ratios = "<br>".join(f"**{ratio}**" if ratio.missed else str(ratio) for ratio in row.ratios)
        figures = "; ".join(f"{name} {figure}" for name, figure in row.figures.items())
        lines.append(f"| {row.work} | {row.case} | {row.threads} | {ratios} | {row.unit} | {figures} |")
    return "\n".join(lines)


def text(x: float, y: float, words: str, size: int = 12) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" font-size="{size}">{escape(words)}</text>'


def bar(x: float, y: float, width: float, name: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{BAR_HEIGHT - 1}" fill="{COLOURS[name]}"/>'


def chart(rows: list[Row]) -> str:
    """Whole reads and writes side by side, at the most threads that the run used."""
    rows = [row for row in rows if row.work in ("read", "write")]
    threads = max((row.threads for row in rows), default=0)
    rows = [row for row in rows if row.threads == threads]
    cases = list(dict.fromkeys(row.case for row in rows))
    group_height = len(COLOURS) * BAR_HEIGHT + GROUP_GAP
    shapes = [text(8, TOP + (index + 0.4) * group_height, case) for index, case in enumerate(cases)]
    for index, name in enumerate(COLOURS):
        x = LABEL_WIDTH + 110 * index
        shapes += [bar(x, 12, BAR_HEIGHT, name), text(x + 16, 21, name)]
    for panel, work in enumerate(("read", "write")):
        x, shown = LABEL_WIDTH + panel * PANEL_WIDTH, [row for row in rows if row.work == work]
        most = max((figure.value for row in shown for figure in row.figures.values()), default=1)
        shapes.append(text(x, TOP - 12, f"Whole {work}, MB/s, threads: {threads}", 14))
        for row in shown:
            for index, name in enumerate(name for name in COLOURS if name in row.figures):
                y, value = TOP + cases.index(row.case) * group_height + index * BAR_HEIGHT, row.figures[name].value
                width = LONGEST_BAR * value / most
                shapes += [bar(x, y, width, name), text(x + width + 4, y + 9, f"{value:.0f}", 10)]
    size = f'width="{LABEL_WIDTH + 2 * PANEL_WIDTH}" height="{TOP + len(cases) * group_height}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif"><rect {size} fill="white"/>'
    return "\n".join([opening, *shapes, "</svg>\n"])


def main() -> None:
    results_path, page, picture = map(Path, sys.argv[1:])
    results = json.loads(results_path.read_text())
    rows = [load_row(saved) for saved in results["rows"]]
    targets = [ratio for row in rows for ratio in row.ratios if ratio.has_target]
    summary = f"{sum(not ratio.missed for ratio in targets)} of {len(targets)} targets are met; misses are in bold."
    parts = [
        page.read_text().partition(MARKER)[0] + MARKER,
        f"Measured on: {results['setting']}.",
        f"![Whole reads and writes beside the peers]({picture.name})",
        summary,
        table(rows),
    ]
    page.write_text("\n\n".join(parts) + "\n")
    picture.write_text(chart(rows))


if __name__ == "__main__":
    main()
