#!/usr/bin/env python3
"""Prints a directory as C source that defines a `const zarr_rom`, for zarr_rom.h."""

import argparse
from collections.abc import Iterator
from pathlib import Path

BYTES_PER_LINE = 20


def c_string(text: bytes) -> str:
    """Octal escapes end after three digits, and an escaped '?' starts no trigraph."""
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in text) + '"'


def source_lines(directory: Path, name: str) -> Iterator[str]:
    files = sorted((p.relative_to(directory).as_posix().encode(), p) for p in directory.rglob("*") if p.is_file())
    if not files:
        raise SystemExit(f"{directory} holds no files")
    yield '/* Made by zarr_rom_table.py. */\n#include "zarr_rom.h"\n'
    entries = []
    for number, (key, path) in enumerate(files):
        data = path.read_bytes()
        symbol = f"{name}_{number}" if data else "NULL"
        entries.append(f"    {{{c_string(key)}, {symbol}, {len(data)}}},")
        if data:
            yield f"static const unsigned char {symbol}[] = {{"
            for start in range(0, len(data), BYTES_PER_LINE):
                yield "    " + " ".join(f"{b}," for b in data[start : start + BYTES_PER_LINE])
            yield "};"
    yield f"static const zarr_rom_entry {name}_entries[] = {{"
    yield from entries
    yield f"}};\nextern const zarr_rom {name};\nconst zarr_rom {name} = {{{name}_entries, {len(files)}}};"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="a Zarr array or group")
    parser.add_argument("name", help="the name of the C variable")
    arguments = parser.parse_args()
    if not (arguments.name.isascii() and arguments.name.isidentifier()):
        parser.error(f"{arguments.name} is no C identifier")
    print("\n".join(source_lines(arguments.directory, arguments.name)))


if __name__ == "__main__":
    main()
