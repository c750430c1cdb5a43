#!/usr/bin/env python3
"""Prints a directory as C source that defines a `const zarr_rom`, for zarr_rom.h."""

import argparse
from collections.abc import Iterator
from pathlib import Path

BYTES_PER_LINE = 20
TEMPORARIES = (".__lock", ".__new")


def c_string(text: bytes) -> str:
    """Octal escapes end after three digits, and an escaped '?' starts no trigraph."""
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in text) + '"'


def files_below(folder: Path, parents: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Follows links, as a reader does. A file that was left out would read as fill values."""
    if folder.resolve() in parents:
        raise SystemExit(f"{folder} is a link to a folder that holds it")
    for path in folder.iterdir():
        if path.is_dir():
            yield from files_below(path, (*parents, folder.resolve()))
        elif not path.is_file():
            raise SystemExit(f"{path} is a link to nothing, or no plain file")
        elif not path.name.endswith(TEMPORARIES):
            yield path


def source_lines(directory: Path, name: str) -> Iterator[str]:
    files = sorted((path.relative_to(directory).as_posix().encode(), path) for path in files_below(directory))
    if not files:
        raise SystemExit(f"{directory} holds no files")
    yield '/* Made by zarr_rom_table.py. */\n#include "zarr_rom.h"\n'
    entries = []
    for number, (key, path) in enumerate(files):
        data = path.read_bytes()
        symbol = f"{name}_{number}"
        start_of_bytes = f"{symbol}.bytes" if data else "NULL"
        entries.append(f"    {{{c_string(key)}, {start_of_bytes}, {len(data)}}},")
        if data:
            # The union aligns the bytes for any values, which zarr_view_chunk needs.
            yield f"static const union {{ unsigned char bytes[{len(data)}]; uint64_t aligned; }} {symbol} = {{{{"
            for start in range(0, len(data), BYTES_PER_LINE):
                yield "    " + " ".join(f"{b}," for b in data[start : start + BYTES_PER_LINE])
            yield "}};"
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
    if not arguments.directory.is_dir():
        parser.error(f"{arguments.directory} is no directory")
    print("\n".join(source_lines(arguments.directory, arguments.name)))


if __name__ == "__main__":
    main()
