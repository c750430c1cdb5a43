"""Runs random commands, some of them killed, on a random tree of nodes, foreign files and links.

No foreign file may be lost, unless a command that documents it named that place. A copy that succeeds must equal its
source in zarr-python and xarray. $COMMAND_SEEDS is the number of trees, or a range such as 40:50.
"""

import collections
import contextlib
import json
import os
import random
import re
import shutil
import signal
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
import xarray
import zarr
from conftest import PROGRAM

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::zarr.errors.ZarrUserWarning")
SEEDS = range(*map(int, os.environ.get("COMMAND_SEEDS", "6").split(":")))
STEPS = 40
NODE_NAMES = ["a", "b", "g", "h", "x.partial"]
FILE_NAMES = ["notes", "2023", "0.0", "c/0", "docs/1", "OME.xml", "a", "zarr.json", "zarr-copy.partial", "out.npy"]
DOCUMENTS = ["zarr.json", ".zarray", ".zgroup"]
CHUNK_NAME = re.compile(r"(c[./])?\d+([./]\d+)*")


def metadata_of(folder):
    for name in DOCUMENTS:
        with contextlib.suppress(OSError, ValueError):
            metadata = json.loads((folder / name).read_text())
            return metadata if "zarr_format" in metadata else None
    return None


def is_array(folder):
    return "shape" in (metadata_of(folder) or {})


def is_log(folder):
    """Whether it is a dataset that the command made."""
    return is_array(folder / "time")


def holds_file(source, name):
    if not zipfile.is_zipfile(source):
        return (source / name).is_file()
    with zipfile.ZipFile(source) as archive:
        return str(name) in archive.namelist()


def nodes_below(root, skipped=(), name="."):
    """Their names from `root`. Links are followed."""
    found = [name] if metadata_of(root / name) else []
    for entry in sorted((root / name).iterdir()):
        below = os.path.normpath(f"{name}/{entry.name}")
        if entry.is_dir() and below not in skipped and below.count("/") < 12:
            found += nodes_below(root, skipped, below)
    return found


def unseen_links(root):
    """A copy makes no links, so these were spared. No reader meets one that is not directly in a group."""
    links = (path for path in root.rglob("*") if path.is_symlink())
    return {str(link.relative_to(root)) for link in links if is_array(link.parent) or not metadata_of(link.parent)}


def describe(path):
    """The attributes in which the formats differ are xarray's, and are compared there."""
    node = zarr.open(path, mode="r", zarr_format=metadata_of(path)["zarr_format"])
    attributes = {name: value for name, value in node.attrs.items() if name not in ("_ARRAY_DIMENSIONS", "_FillValue")}
    return attributes, isinstance(node, zarr.Array) and (node.dtype, node.shape, node[...].tobytes())


def open_in_xarray(path, consolidated=False):
    zarr_format = metadata_of(path)["zarr_format"]
    return xarray.open_zarr(path, chunks=None, consolidated=consolidated, zarr_format=zarr_format).load()


def assert_equal_trees(source, target, left_out):
    names = nodes_below(source, left_out)
    assert nodes_below(target, left_out | unseen_links(target)) == names
    for name in names:
        assert describe(target / name) == describe(source / name), name
        metadata = metadata_of(target / name)
        family = [child for child in names if name in (child, os.path.dirname(child) or ".")]
        if "shape" in metadata or len({metadata_of(source / child)["zarr_format"] for child in family}) > 1:
            continue
        try:
            wanted = open_in_xarray(source / name)
        except (KeyError, ValueError):  # Its arrays have no names for their axes, or differ in length.
            continue
        xarray.testing.assert_identical(open_in_xarray(target / name), wanted)
        if metadata.get("consolidated_metadata") or (target / name / ".zmetadata").exists():
            xarray.testing.assert_identical(open_in_xarray(target / name, consolidated=True), wanted)


class World:
    def __init__(self, folder, seed, killer):
        self.root, self.unpacked, self.killer = folder / "world", folder / "unpacked", killer
        self.random = random.Random(seed)
        self.foreign = {}  # What each file holds, or where each link leads.
        self.counts = collections.Counter()
        self.root.mkdir()
        for _ in range(3):
            self.add_dataset(self.pick_place())
        self.run(["create", self.root / "log", "--columns", "time:int64,v:float32", "--chunks", 2], 0)
        for _ in range(8):
            self.add_file(self.pick_folder())
        for _ in range(3):
            self.add_link()
        with zipfile.ZipFile(self.root / "photos.zip", "w") as archive:
            archive.writestr("cat.jpg", "a cat")

    def chance(self, share):
        return self.random.random() < share

    def folders(self):
        found = (Path(folder) for folder, _, _ in os.walk(self.root))
        return sorted(folder for folder in found if not any(map(is_array, folder.parents)))

    def pick_folder(self):
        return self.random.choice(self.folders())

    def pick_place(self):
        return self.pick_folder() / self.random.choice(NODE_NAMES)

    def pick_node(self, is_wanted=metadata_of):
        links = [path for path in self.foreign if path.is_dir()]
        return self.random.choice([path for path in self.folders() + links if is_wanted(path)] or [self.root / "none"])

    def add_dataset(self, path):
        if os.path.lexists(path) or is_array(path.parent) or not path.parent.is_dir():
            return
        length = self.random.randint(1, 9)
        values = np.array([self.random.choice([0, 0, -1, 5, np.nan]) for _ in range(length)])
        variables = {"a": ("t", values), "b": ("t", np.nan_to_num(values).astype("i1")), "x.partial": ("t", values)}
        encoding = {"a": {"chunks": 2, "_FillValue": -9.0}, "b": {"chunks": 3}}
        zarr_format = (metadata_of(path.parent) or {"zarr_format": self.random.choice([2, 3])})["zarr_format"]
        dataset = xarray.Dataset(variables, attrs={"title": path.name})
        dataset.to_zarr(path, zarr_format=zarr_format, encoding=encoding, consolidated=self.chance(0.5))

    def is_free(self, path):
        """Inside an array, a file that is named like a chunk is one. Nor can a node have a second zarr.json."""
        for folder in path.parents:
            if os.path.lexists(folder) and (not folder.is_dir() or folder.is_symlink()):
                return False
            could_be_array = is_array(folder) or any(
                os.path.lexists(f / "zarr-copy.plan.partial") for f in path.parents
            )
            if could_be_array and CHUNK_NAME.fullmatch(str(path.relative_to(folder))) and path.name != "2023":
                return False
        return not os.path.lexists(path) and not (path.name == "zarr.json" and metadata_of(path.parent))

    def add_file(self, folder):
        path = folder / self.random.choice(FILE_NAMES)
        blocks_all = path == self.root / "zarr.json"
        if self.is_free(path) and not blocks_all and not (path.name == "2023" and is_array(folder)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps({"name": self.random.random()}))
            self.foreign[path] = path.read_bytes()

    def add_link(self):
        path = self.pick_folder() / self.random.choice(["link", "h", "out.npy.partial"])
        targets = [self.pick_node(), self.pick_folder(), self.root / "nowhere", *self.foreign]
        target = self.random.choice(targets[: self.random.choice([3, len(targets)])])
        if self.is_free(path) and target not in path.parents:
            path.symlink_to(target)
            self.foreign[path] = os.readlink(path)

    def respell(self, path):
        return self.random.choice([str(path), f"{path.parent}//{path.name}", f"./{path.relative_to(self.root)}"])

    def choose_copy(self):
        files = [self.root / "photos.zip", self.root / "z.zip", self.pick_folder() / "out.npy"]
        source = self.root / "z.zip" if self.chance(0.05) else self.pick_node()
        target = self.random.choice(
            [self.root / f"new{self.random.randrange(9)}"] * 3
            + [self.pick_place(), self.pick_place(), self.pick_node(), self.pick_folder(), self.random.choice(files)]
        )
        layouts = ["", "", "--format 2", "--format 3", "--chunks 4", "--codec gzip", "--chunks 1 --shards 2 --format 3"]
        options = [] if target.suffix == ".npy" else self.random.choice(layouts).split()
        return ["copy", source, target, *options, *["--overwrite"] * self.chance(0.4)]

    def choose_command(self):
        if self.chance(0.5):
            return self.choose_copy()
        array, node, new = (
            self.pick_node(is_array),
            self.pick_node(),
            self.random.choice([self.pick_place(), self.pick_folder()]),
        )
        create = ["create", new, "--shape", 6, "--dtype", "int8", "--chunks", 2, "--dims", "u"]
        create += ["--format", self.random.choice([2, 3]), *self.random.choice([[], ["--overwrite"], ["--if-missing"]])]
        return self.random.choice(
            [
                create,
                create,
                ["write", array, "--region", 0],
                ["append", array],
                ["resize", array, "--shape", self.random.randrange(12)],
                ["attrs", node, "--set", "n", self.random.randrange(9)],
                ["attrs", node, "--delete", "title"],
                ["consolidate", node],
                ["create", self.pick_place(), "--columns", "time:int64,v:float32", "--chunks", 2],
                ["append", self.pick_node(is_log), "--csv"],
                ["append", self.pick_node(is_log), "--csv"],
                ["trim", self.pick_node(is_log), "--keep", 1],
                ["check", self.pick_node(), "--repair"],
            ]
        )

    def run(self, command, kill_at):
        metadata = metadata_of(command[1]) or {}
        value = np.ones(1, metadata.get("data_type") or metadata.get("dtype") or "i1").tobytes()
        if "--csv" in command:
            value = b"time,v\n1,2\n3,4\n5,6\n"
        environment = os.environ | {"LD_PRELOAD": str(self.killer), "KILL_AT": str(kill_at)}
        words = [self.respell(word) if isinstance(word, Path) and word != self.root else str(word) for word in command]
        print(kill_at, *words)
        result = subprocess.run(
            [PROGRAM, *words, "--no-sync"], input=value, capture_output=True, cwd=self.root, env=environment, timeout=60
        )
        print("  ", result.returncode, result.stderr.decode())
        assert result.returncode in (0, 1, -signal.SIGKILL)
        self.counts[command[0], result.returncode] += 1
        return result

    def as_folder(self, path, side):
        if path.suffix != ".zip":
            return path
        shutil.rmtree(self.unpacked / side, ignore_errors=True)
        shutil.unpack_archive(path, self.unpacked / side)
        return self.unpacked / side

    def may_be_lost(self, command):
        """What docs/guarantees.md and docs/copy.md say that --overwrite removes, beside Zarr's own files."""
        if "--overwrite" not in command:
            return set()
        named = command[2 if command[0] == "copy" else 1]
        place, excused = Path(os.path.realpath(named)), set()
        for path in self.foreign:
            if path == named.parent.resolve() / named.name and named.suffix == ".npy":
                excused.add(path)
            elif place in path.parents:
                name = path.relative_to(place)
                is_replaced = command[0] == "copy" and holds_file(command[1], name)
                is_in_the_way = command[0] == "create" and CHUNK_NAME.fullmatch(str(name))
                if is_replaced or is_in_the_way or (path.is_symlink() and metadata_of(path)):
                    excused.add(path)
        return excused

    def check_foreign_files(self, excused):
        for path, wanted in list(self.foreign.items()):
            found = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
            if found != wanted:
                assert path in excused, path
                del self.foreign[path]
        assert zipfile.ZipFile(self.root / "photos.zip").read("cat.jpg") == b"a cat"

    def check_copy(self, source, target, messages):
        if target.suffix == ".npy":
            np.testing.assert_array_equal(np.load(target), zarr.open_array(self.as_folder(source, "from"))[...])
            return
        source, target = self.as_folder(source, "from"), self.as_folder(target, "to")
        keys = re.findall(r" left out (.*?): ", messages)
        files = [Path(folder, name) for folder, _, names in os.walk(source) for name in names]
        # A key starts at its store's root, which may lie above the source, and it may lead through links.
        endings = {key.split("/", skipped)[-1] for key in keys for skipped in range(key.count("/") + 1)}
        left_out = {name for name in endings if os.path.lexists(source / name)}
        assert_equal_trees(source, target, left_out)
        for file in files:
            name = str(file.relative_to(source))
            if file.resolve() in self.foreign and name not in left_out:
                assert (target / name).read_bytes() == file.read_bytes()

    def step(self, command):
        excused = self.may_be_lost(command)
        is_killed = self.chance(0.4)
        result = self.run(command, self.random.randint(1, self.random.choice([4, 30])) if is_killed else 0)
        self.check_foreign_files(excused)
        if command[0] == "copy" and result.returncode == 0:
            self.check_copy(command[1], command[2], result.stderr.decode())
        if result.returncode != -signal.SIGKILL:
            return
        place = command[2 if command[0] == "copy" else 1]
        if is_log(place) and command[0] != "copy":  # Half a commit is not copied; test_copy_datasets.py has that.
            self.run(command, 0)
            self.check_foreign_files(excused)
        intrudes = place.is_dir() and self.chance(0.5)
        if intrudes:
            self.random.choice([self.add_file, lambda path: self.add_dataset(path / self.random.choice("bg"))])(
                place.resolve()
            )
        if command[0] == "copy" and self.chance(0.3):
            self.step([*self.choose_copy()[:2], *command[2:]])
        elif self.chance(0.8):
            self.step(command)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_commands(tmp_path, seed, killer):
    world = World(tmp_path.resolve(), seed, killer)
    while world.counts.total() < STEPS or not (world.counts["copy", 0] and world.counts["copy", -signal.SIGKILL]):
        assert world.counts.total() < 10 * STEPS, "no copy succeeds, or none is killed"
        if len(nodes_below(world.root)) < 4:
            world.add_dataset(world.root / f"more{world.counts.total()}")
        world.step(world.choose_command())
    print(sorted(world.counts.items()))
    shutil.rmtree(tmp_path)
