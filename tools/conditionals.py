"""Counts the feature conditionals inside function bodies: conditionals.py [REVISION].

One is a line that tests a feature, by #if or in plain C, within a function or a macro that has parameters. Lines that
choose between whole functions, rows or files do not count. With a git revision, it counts that too, and fails unless
the working tree has at most half as many.
"""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

FORMER_FEATURES = {"ZARR_TINY", "ZARRI_FULL", "ZARRI_BEYOND_BLOSC"}
COMMENT_OR_LITERAL = re.compile(r"/\*.*?\*/|\"(?:\\.|[^\"\\\n])*\"|'(?:\\.|[^'\\\n])*'", re.S)


def feature_names() -> set[str]:
    """The constants of features.h, and the switches that they come from."""
    names = re.findall(r"^#(?:define|ifdef) (\w+)", Path("src/base/features.h").read_text(), re.M)
    return FORMER_FEATURES | set(names)


def count(source: str, features: set[str]) -> int:
    code = COMMENT_OR_LITERAL.sub(lambda found: "\n" * found[0].count("\n"), source)
    total, in_function, in_macro = 0, False, False
    for line in code.splitlines():
        in_macro = in_macro or re.match(r"#define \w+\(", line) is not None
        if (in_function or in_macro) and features & set(re.findall(r"\w+", line)):
            total += 1
        # As clang-format lays it out, a function opens after its parameters and closes in the first column.
        if not in_macro:
            in_function = not line.startswith("}") and (in_function or line.rstrip().endswith(") {"))
        in_macro = in_macro and line.endswith("\\")
    return total


def git(*arguments: str) -> str:
    return subprocess.run(["git", *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout


def report(title: str, sources: dict[str, str]) -> int:
    features = feature_names()
    folders: Counter[str] = Counter()
    for path, source in sources.items():
        if path.endswith((".c", ".h", ".inc")):
            folders[Path(path).parent.name] += count(source, features)
    print(f"{title}: {folders.total()} ({', '.join(f'{name} {n}' for name, n in sorted(folders.items()) if n)})")
    return folders.total()


def main() -> int:
    now = report("now", {str(path): path.read_text() for path in Path("src").glob("*/*")})
    if len(sys.argv) < 2:
        return 0
    revision = sys.argv[1]
    paths = git("ls-tree", "-r", "--name-only", revision, "src").split()
    before = report(revision, {path: git("show", f"{revision}:{path}") for path in paths})
    return 0 if 2 * now <= before else 1


if __name__ == "__main__":
    sys.exit(main())
