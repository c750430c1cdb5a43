"""The public names of zarr.h and the ports, against those that each release pinned.

pins.py check   fails if a pinned name has changed, or a public one is not pinned, not explained or never called
pins.py add     pins the new names in the present version's folder
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).parent
HEADERS = [Path("zarr.h"), *sorted(Path("ports").glob("*.h"))]
INCLUDES = "".join(f'#include "{header.name}"\n' for header in HEADERS)
TEXT = "".join(header.read_text() for header in HEADERS)
REMOVING_SWITCHES = ["ZARR_NO_OS", "ZARR_NO_WRITE", "ZARR_NO_V2", "ZARR_TINY"]
GUARD_MACRO = re.compile(r".*_(INCLUDED|IMPLEMENTED)")


def clang(source: str, *options: str) -> str:
    """For a Cortex-M, since the headers of FreeRTOS parse for nothing else."""
    freertos = os.environ["FREERTOS_DIR"]
    folders = [os.environ["LITTLEFS_DIR"], os.environ["FATFS_DIR"], f"{freertos}/include"]
    folders += [
        f"{freertos}/portable/GCC/ARM_CM3",
        "tests/firmware/freertos",
        "/usr/lib/picolibc/arm-none-eabi/include",
    ]
    flags = ["--target=thumbv7m-none-eabi", "-std=c11", "-Werror", "-I.", "-Iports", *(f"-isystem{f}" for f in folders)]
    command = ["clang", *flags, *options, "-xc", "-"]
    return subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout


def is_public(name: str) -> bool:
    return name.startswith(("zarr_", "ZARR_")) and not GUARD_MACRO.fullmatch(name)


def field_pins(struct: dict) -> Iterator[str]:
    name, before = struct["name"], None
    if f"Its fields are private. */\ntypedef struct {name} " in TEXT:
        return
    for field in struct.get("inner", []):
        if field["kind"] == "FieldDecl" and "zarri_" not in field["type"]["qualType"]:
            member, kind = field["name"], field["type"]["qualType"]
            yield f"FIELD({name}, {member}, {before}, {kind})" if before else f"FIRST_FIELD({name}, {member}, {kind})"
            before = member


def declaration_pins() -> Iterator[str]:
    for node in json.loads(clang(INCLUDES, "-fsyntax-only", "-Xclang", "-ast-dump=json"))["inner"]:
        kind, name = node["kind"], node.get("name", "")
        if kind == "EnumDecl":
            for constant in node["inner"]:
                if is_public(constant.get("name", "")):
                    yield f"CONSTANT({constant['name']}, {constant['inner'][0]['value']})"
        elif kind == "RecordDecl" and is_public(name):
            yield from field_pins(node)
        elif kind in ("FunctionDecl", "TypedefDecl") and is_public(name):
            yield f"{'FUNCTION' if kind == 'FunctionDecl' else 'TYPE'}({name}, {node['type']['qualType']})"


def preprocessor_pins() -> Iterator[str]:
    macros = sorted(filter(is_public, re.findall(r"^#define (\w+)", clang(INCLUDES, "-E", "-dM"), re.M)))
    yield from (f"MACRO({name})" for name in macros)
    tested = set(re.findall(r"\w+", " ".join(re.findall(r"^#(?:el)?if.*", TEXT, re.M))))
    yield from (f"SWITCH({name})" for name in sorted(filter(is_public, tested - set(macros))))
    for switch in REMOVING_SWITCHES:
        left = re.findall(r"^extern [^(]*\b(zarr_\w+)\(", clang('#include "zarr.h"', "-E", f"-D{switch}"), re.M)
        yield from (f"WITH({switch}, {name})" for name in left)


def identity(pin: str) -> tuple[str, ...]:
    """The kind and the name, without the type or value."""
    words = re.findall(r"\w+", pin)
    return tuple(words[: 3 if words[0] in ("FIELD", "FIRST_FIELD", "WITH") else 2])


def unexplained() -> list[str]:
    """Functions with no comment on or above their line, within their paragraph."""
    found = []
    for paragraph in TEXT.split("\n\n"):
        for match in re.finditer(r"^ZARR_API [^(]*\b(zarr_\w+)\([^{;]*;.*", paragraph, re.M):
            if "/*" not in paragraph[: match.end()]:
                found.append(match[1])
    return found


def main(action: str) -> int:
    present = [*declaration_pins(), *preprocessor_pins()]
    pinned = [line for path in sorted(HERE.glob("*/pins.txt")) for line in path.read_text().splitlines()]
    present_names, pinned_names = set(map(identity, present)), set(map(identity, pinned))
    new = [pin for pin in present if identity(pin) not in pinned_names]
    if action == "add":
        folder = HERE / re.search(r'define ZARR_VERSION "(\d+\.\d+)', TEXT)[1]
        folder.mkdir(exist_ok=True)
        with open(folder / "pins.txt", "a") as file:
            file.writelines(f"{pin}\n" for pin in new)
        return 0

    clang(INCLUDES + f'#include "{HERE}/pins.h"\n' + "\n".join(pinned), "-fsyntax-only")
    programs = "".join(path.read_text() for path in HERE.glob("*/*.c"))
    functions = [identity(pin)[1] for pin in present if pin.startswith("FUNCTION")]
    faults = {
        "gone": [pin for pin in pinned if identity(pin) not in present_names],
        "not pinned; run make pins": new,
        f"called by no program in {HERE}": [name for name in functions if f"{name}(" not in programs],
        "without a comment": unexplained(),
    }
    failed = {fault: names for fault, names in faults.items() if names}
    for fault, names in failed.items():
        print(f"{fault}:", *names, sep="\n    ")
    print(f"{len(faults) - len(failed)} passed, {len(failed)} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
