"""Programs that were written for zarr-python give the same answers, and each library reads what the other wrote."""

import pickle

import ml_dtypes
import numcodecs
import numpy as np
import pytest
import zarr
import zarrh

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning", "ignore::UserWarning")


def arrays(z, path):
    a = z.create_array(path, shape=(4, 6), chunks=(2, 3), shards=(4, 6), dtype="f4", dimension_names=["y", "x"])
    a[:] = np.arange(24).reshape(4, 6)
    a[0, :] = 7
    a.oindex[[3, 1], [0, 5]] = [[-1, -2], [-3, -4]]
    a.vindex[[0, 2], [1, 1]] = [50, 60]
    yield a.append(np.ones((1, 6))), a.shape, a.ndim, a.size, a.nbytes, a.dtype, a.chunks, a.shards, a.fill_value
    yield a[-1, -2], a[1:, ::2], a[[0, 2]], a[[0, 1], [2, 3]], a[:, [5, 0]], a[a[:] > 20], a.blocks[0], np.asarray(a)
    yield a.get_orthogonal_selection(([1], slice(None))), a.get_coordinate_selection(([1], [2])), a.cdata_shape
    yield a.name, a.path, a.basename, a.read_only, a.metadata.zarr_format, a.metadata.dimension_names, a.nchunks
    a.resize((2, 8))
    yield z.open_array(path, mode="r")[...], z.load(path), z.open(path).shape, z.open_array(path, mode="r").read_only


def groups(z, path):
    root = z.open_group(path, mode="w", attributes={"title": "lake"})
    depth = root.create_group("a").create_array("b/depth", data=np.arange(3), attributes={"units": "m"})
    root.require_group("a").attrs.update({"n": 1, "list": [1.5, None, "é"]})
    root["top"] = np.arange(2.0)
    root.require_array("top", shape=(2,), dtype="f8").attrs["x"] = {"y": True}
    del depth.attrs["units"]
    yield sorted(root), sorted(root.keys()), list(root.array_keys()), list(root.group_keys()), len(root)
    yield "a/b" in root, "c" in root, root.get("c"), depth.name, depth.path, depth.basename, dict(depth.attrs)
    yield sorted(name for name, _ in root.members(max_depth=None)), dict(root["a"].attrs), root["top"].attrs.asdict()
    yield [(name, array[:]) for name, array in root.arrays()], [name for name, _ in root.groups()], root.attrs["title"]
    root["a"].create_array("/top", data=np.arange(4), overwrite=True)
    yield root["top"].shape, root["a"]["/top"].name
    del root["a"]["/top"], root["a/b"]
    root.attrs.put({"only": 1})
    z.consolidate_metadata(path)
    yield sorted(z.open_consolidated(path)["a"]), dict(z.open(path, mode="r").attrs), z.open(path, path="top")[:]


def types(z, path):
    root = z.create_group(path)
    for name, dtype, values in [
        ("text", str, ["north", "süd"]),
        ("fixed", "U4", ["a", "abcd"]),
        ("days", "datetime64[D]", np.array(["2024-10-04", "NaT"], "datetime64[D]")),
        ("spans", "timedelta64[10ms]", np.array([3, 4], "timedelta64[10ms]")),
        ("records", [("a", "i2"), ("b", "f4")], np.array([(1, 2.5), (3, 4)], [("a", "i2"), ("b", "f4")])),
        ("flags", bool, [True, False]),
    ]:
        array = root.create_array(name, shape=(3,), dtype=dtype)
        array[:2] = values
        yield array.dtype, array[:].tolist(), array.nchunks_initialized
    yield root.create_array("scalar", shape=(), dtype="i2", fill_value=5)[()]


def shortcuts(z, path):
    yield z.zeros((2, 2), chunks=(1, 1))[:], z.ones(3, dtype="i1")[:], z.full(2, 4.5)[:], z.array([1, 2])[:]
    yield z.zeros(1, dtype="m8[s]")[:], z.group().zeros(name="a", shape=(1,), dtype="M8[s]")[:]
    z.group(memory := {}).create_group("kept")
    yield list(z.open_group(memory))
    a = z.open_array(path, mode="w", shape=(3, 2), chunks=(2, 2), dtype="i4", fill_value=-1, zarr_format=2, order="F")
    a[1] = [1, 2]
    yield z.open_array(path, mode="a", shape=(9, 9), dtype="f8")[:], a.fill_value, a.metadata.order


def copies(z, path):
    root = z.group(path)
    packing = z.codecs.BloscCodec(cname=z.codecs.BloscCname.lz4, shuffle=z.codecs.BloscShuffle.bitshuffle)
    options = {"filters": [z.codecs.TransposeCodec(order=(1, 0))], "serializer": z.codecs.BytesCodec(endian="big")}
    options |= {"compressors": packing, "attributes": {"a": 1}, "dimension_names": ["y", "x"], "fill_value": 7}
    a = root.create_array("a", data=np.arange(20).reshape(4, 5), chunks=(2, 2), shards=(4, 2), **options)
    a.set_block_selection((0, 1), -1)
    for name, options in {
        "same": {},
        "bare": {"write_data": False},
        "other": {"chunks": (1, 2)},
    }.items():
        copy = z.from_array(path, name=name, data=a, **options)
        yield copy[:], copy.chunks, copy.shards, zarr.open_array(path, path=name).metadata.to_dict()
    yield (
        len(a.filters),
        len(a.compressors),
        a.order,
        a.get_block_selection((0, 2)),
        z.from_array({}, data=np.ones(2))[:],
    )
    yield z.zeros_like(a)[:], z.zeros_like(a).chunks, z.ones_like(np.arange(2))[:], z.full_like(a, fill_value=2)[:]
    deep, _ = root.require_groups("b/c", "d")
    yield deep.ones(name="e", shape=(2,))[:], deep.full(name="f", shape=(1,), fill_value=3, dtype="i1")[:]
    yield str(root.tree()), str(root.tree(level=1)), root.nmembers(), root.nmembers(None), repr(deep.info)
    assert "Shape              : (4, 5)" in repr(a.info_complete()) and "blosc" in repr(a.info).lower()
    z.save(path, np.arange(2), path="b", named=np.ones(3))
    yield sorted(root["b"]), z.load(path, path="b/arr_0")


def empty_chunks(z, path):
    for keep in (False, True):
        a = z.create_array(path, shape=8, chunks=(1,), dtype="i4", config={"write_empty_chunks": keep}, overwrite=True)
        a[0], a.oindex[[1, 2]] = 0, 0
        a.append(np.zeros(1, "i4"))
        pickle.loads(pickle.dumps(a))[3] = 0
        yield a.nchunks_initialized


def codecs(z, path):
    root, values = z.group(path), np.arange(1000, dtype="i4")
    for name, options in {
        "zstd": {"compressors": z.codecs.ZstdCodec(level=5, checksum=True)},
        "blosc": {"compressors": z.codecs.BloscCodec(cname="lz4", clevel=3, shuffle="bitshuffle", typesize=4)},
        "two": {"compressors": [z.codecs.GzipCodec(level=2), z.codecs.Crc32cCodec()]},
        "none": {"compressors": None, "chunk_key_encoding": {"name": "v2", "separator": "."}},
        "theirs": {"compressors": zarr.codecs.ZstdCodec(), "serializer": zarr.codecs.BytesCodec(endian="big")},
        "filtered": {"compressors": None, "filters": [zarr.codecs.TransposeCodec(order=(0,))]},
    }.items():
        root.create_array(name, data=values, chunks=(300,), **options)
        stored = zarr.open_array(path, path=name).metadata.to_dict()
        yield stored["codecs"], stored["chunk_key_encoding"]
    options = {"compressors": numcodecs.Blosc("zstd", 1), "filters": [numcodecs.Delta("i4")]}
    z.create_array(path.with_name(f"{path.name}2"), data=values, chunks=(300,), zarr_format=2, **options)
    yield zarr.open_array(path.with_name(f"{path.name}2")).metadata.to_dict()


def failures(z, path):
    def kind(action):
        try:
            action()
        except Exception as error:
            return [known.__name__ for known in (KeyError, IndexError, FileNotFoundError) if isinstance(error, known)]
        return "no error"

    yield kind(lambda: z.open_array(path, mode="r")), kind(lambda: z.open_group(path, mode="r")), path.exists()
    root = z.open_group(path)
    a = root.create_array("a", shape=(2, 2), dtype="i4")
    yield kind(lambda: root["b"]), kind(lambda: a.attrs["b"]), kind(lambda: a[2]), kind(lambda: a[0, 0, 0])
    yield kind(lambda: a[1.5]), kind(lambda: a.oindex[[2]]), kind(lambda: a.append(np.zeros((1, 3))))
    with pytest.raises(z.errors.ContainsArrayError):
        root.create_array("a", shape=1, dtype="i4")
    with pytest.raises(ValueError, match="read-only"):
        z.open_group(path, mode="r")["a"][0] = 1
    with pytest.raises(ValueError):
        z.open_group(path, path="a", mode="r")


def contents(z, path):
    root = z.open(path, mode="r")
    nodes = {"": root, **dict(root.members(max_depth=None) if isinstance(root, z.Group) else ())}
    return {
        name: (dict(node.attrs), *((node.shape, np.asarray(node[...]).tolist()) if isinstance(node, z.Array) else ()))
        for name, node in nodes.items()
    }


@pytest.mark.filterwarnings("ignore:Blosc.* is deprecated")
@pytest.mark.parametrize("program", [arrays, groups, types, shortcuts, copies, empty_chunks, codecs, failures])
def test_a_program_changes_only_its_import(program, tmp_path):
    for ours, theirs in zip(program(zarrh, tmp_path / "ours"), program(zarr, tmp_path / "theirs"), strict=True):
        np.testing.assert_equal(ours, theirs)
    assert (
        contents(zarr, tmp_path / "ours") == contents(zarrh, tmp_path / "theirs") == contents(zarr, tmp_path / "theirs")
    )


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize(("dtype", "zero"), [(str, ""), (bytes, b""), ("f4", 0)])
def test_a_copy_goes_by_bands_and_may_replace_its_source(zarr_format, dtype, zero, tmp_path, monkeypatch):
    monkeypatch.setattr(zarrh.api, "_COPY_BYTES", 1)
    values = [np.dtype(dtype).type(str(n)).item() for n in range(5)]
    source = zarrh.create_array(tmp_path / "a", data=values, dtype=dtype, chunks=2, zarr_format=zarr_format)
    assert zarrh.zeros_like(source)[4] == zero
    zarrh.from_array(tmp_path / "b", data=source, zarr_format=5 - zarr_format)
    zarrh.from_array(tmp_path / "a", data=source, chunks=3, overwrite=True)
    assert zarr.load(tmp_path / "a").tolist() == zarr.load(tmp_path / "b").tolist() == values


def test_small_types_and_uneven_chunks(tmp_path):
    import tensorstore

    zarrh.create_array(tmp_path / "b", data=np.array([1.5, -2], ml_dtypes.bfloat16))
    zarrh.create_array(tmp_path / "i", shape=2, dtype=ml_dtypes.int4)[:] = [-8, 7]
    for name, expected in {"b": [1.5, -2], "i": [-8, 7]}.items():
        spec = {"driver": "zarr3", "kvstore": {"driver": "file", "path": str(tmp_path / name)}}
        assert tensorstore.open(spec).result().read().result().astype("f8").tolist() == expected
        assert zarrh.load(tmp_path / name).tolist() == expected
    months = zarrh.create_array(tmp_path / "m", data=np.arange(90), chunks=[[31, 28, 31]])
    assert months.metadata.chunk_grid["name"] == "rectilinear"
    assert months[[89, 31]].tolist() == [89, 31] and list(months) == list(range(90))
