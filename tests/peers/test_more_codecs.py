"""ports/zarr_codecs.h, the reshape codec and the small complex types, through the command under the sanitizers.

Expected values come from numcodecs, zfpy, tensorstore, ml_dtypes, or NumPy following the registry's text.
"""

import bz2
import json
import lzma
import random
import subprocess

import conftest
import ml_dtypes
import numcodecs
import numpy as np
import pytest
import tensorstore
import zarr
import zfp_peer as zfpy

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
BYTES = {"name": "bytes", "configuration": {"endian": "little"}}


def codec(name, **settings):
    return {"name": name, "configuration": settings}


def smooth(dtype, shape=(9, 10)):
    wave = np.sin(np.arange(np.prod(shape, dtype=int)) / 7).reshape(shape)
    return ((wave + (np.dtype(dtype).kind == "u")) * 100 + 1).astype(dtype)


def make(folder, shape, data_type, codecs, chunks=None, fill=0):
    """Writes the metadata, and returns the path of the first chunk."""
    metadata = {"zarr_format": 3, "node_type": "array", "shape": shape, "data_type": data_type, "fill_value": fill}
    metadata |= {"chunk_grid": codec("regular", chunk_shape=chunks or shape), "codecs": codecs}
    (folder / "zarr.json").write_text(json.dumps(metadata | {"chunk_key_encoding": codec("default", separator=".")}))
    return folder / ("c" + ".0" * len(shape))


def read(command, folder, like):
    return np.frombuffer(command("cat", folder, "--raw"), like.dtype).reshape(like.shape)


def write(command, folder, values, status=0):
    return command("write", folder, "--no-sync", stdin=values.tobytes(), status=status)


FIXED_RATE, FIXED_PRECISION = 2, 3
DELTA = {"id": lzma.FILTER_DELTA, "dist": 4}
NUMCODECS = [
    {"id": "bz2", "level": 9},
    {"id": "lzma"},
    {"id": "lzma", "preset": 9 | lzma.PRESET_EXTREME, "check": lzma.CHECK_SHA256},
    {"id": "lzma", "format": lzma.FORMAT_ALONE, "preset": 1},
    {"id": "lzma", "format": lzma.FORMAT_RAW, "filters": [DELTA, {"id": lzma.FILTER_LZMA2, "dict_size": 1 << 16}]},
    {"id": "lzma", "format": lzma.FORMAT_RAW, "filters": [{"id": lzma.FILTER_X86}, {"id": lzma.FILTER_LZMA1, "lc": 1}]},
    {"id": "zfpy"},
    {"id": "zfpy", "tolerance": 0.5},
    {"id": "zfpy", "mode": FIXED_RATE, "rate": 11},
    {"id": "zfpy", "mode": FIXED_PRECISION, "precision": 12},
]


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("settings", NUMCODECS, ids=str)
def test_against_numcodecs(command, tmp_path, settings, zarr_format):
    values, named = smooth("f4", (12, 20)), dict(settings)
    named = codec("numcodecs." + named.pop("id"), **named)
    coding = {"serializer": named, "compressors": None} if settings["id"] == "zfpy" else {"compressors": [named]}
    coding = coding if zarr_format == 3 else {"compressors": numcodecs.get_codec(settings)}
    theirs, ours = (
        zarr.create_array(
            tmp_path / name, shape=(12, 20), chunks=(6, 10), dtype="f4", zarr_format=zarr_format, **coding
        )
        for name in ("theirs", "ours")
    )
    theirs[:] = values
    write(command, tmp_path / "ours", values)
    assert np.array_equal(read(command, tmp_path / "theirs", values), theirs[:]) and np.array_equal(ours[:], theirs[:])
    assert np.array_equal(ours[:], values) == (settings["id"] != "zfpy" or len(settings) == 1)


def test_bz2_against_tensorstore(command, tmp_path):
    values = np.random.default_rng(0).integers(0, 1 << 16, 200000, "u2")
    metadata = {"compressor": {"id": "bz2", "level": 1}, "dtype": "<u2", "shape": [200000], "chunks": [150000]}
    spec = {"driver": "zarr", "kvstore": f"file://{tmp_path}", "metadata": metadata}
    array = tensorstore.open(spec, create=True).result()
    array[:] = values
    assert np.array_equal(read(command, tmp_path, values), values)
    write(command, tmp_path, values[::-1])
    assert np.array_equal(array.read().result(), values[::-1])


@pytest.mark.parametrize("module", [bz2, lzma])
def test_streams_in_a_row_and_too_much_data(command, tmp_path, module):
    chunk = make(tmp_path, [6], "uint8", [BYTES, codec(f"numcodecs.{module.__name__}")])
    chunk.write_bytes(module.compress(b"abcd") + module.compress(b"ef"))
    assert command("cat", tmp_path, "--raw") == b"abcdef"
    chunk.write_bytes(module.compress(bytes(1 << 20)))
    assert "decodes to more" in command("cat", tmp_path, "--raw", status=1)


def promoted(values):
    if values.itemsize >= 4:
        return values.astype(values.dtype.str.replace("u", "i"))
    bits = 8 * values.itemsize
    return (values.astype("i4") - (values.dtype.kind == "u") * (1 << bits - 1)) << 31 - bits


def demoted(values, dtype):
    if dtype.itemsize < 4:
        bits = 8 * dtype.itemsize
        values = (values >> 31 - bits) + (dtype.kind == "u") * (1 << bits - 1)
    return values if dtype.kind == "f" else np.clip(values, np.iinfo(dtype).min, min(np.iinfo(dtype).max, 1 << 62))


ZFP_MODES = {
    "reversible": {},
    "fixed_accuracy": {"tolerance": 0.05},
    "fixed_rate": {"rate": 10.5},
    "fixed_precision": {"precision": 19},
}
ZFP_CASES = [(mode, "float64", (9, 10)) for mode in ZFP_MODES]
ZFP_CASES += [("fixed_precision", "float32", shape) for shape in [(), (7,), (3, 5, 6), (2, 3, 5, 6)]]
ZFP_CASES += [("fixed_rate", f"{sign}int{bits}", (9, 10)) for sign in ("", "u") for bits in (8, 16, 32, 64)]


@pytest.mark.parametrize(("mode", "dtype", "shape"), ZFP_CASES, ids=str)
def test_zfp_is_zfpys_stream_without_the_header(command, tmp_path, mode, dtype, shape):
    values = smooth(dtype, shape)
    chunk = make(tmp_path, shape, dtype, [codec("zfp", mode=mode, **ZFP_MODES[mode])])
    write(command, tmp_path, values)
    field = np.atleast_1d(promoted(values))
    assert chunk.read_bytes().rstrip(b"\0") == zfpy.compress_numpy(field, write_header=False, **ZFP_MODES[mode]).rstrip(
        b"\0"
    )
    chunk.write_bytes(zfpy.compress_numpy(field, write_header=False, **ZFP_MODES[mode]))
    want = demoted(zfpy.decompress_numpy(zfpy.compress_numpy(field, **ZFP_MODES[mode])), values.dtype)
    assert np.array_equal(read(command, tmp_path, values), want.reshape(shape))


def test_zfp_in_expert_mode_after_a_reshape(command, tmp_path):
    values = smooth("f4", (2, 3, 1, 5, 6))
    expert = codec("zfp", mode="expert", minbits=1, maxbits=16658, maxprec=19, minexp=-1074)
    chunk = make(tmp_path, values.shape, "float32", [codec("reshape", shape=[[0, 1, 2], -1]), expert])
    write(command, tmp_path, values)
    want = zfpy.compress_numpy(values.reshape(6, 30), write_header=False, precision=19)
    assert chunk.read_bytes().rstrip(b"\0") == want.rstrip(b"\0")


@pytest.mark.parametrize(
    ("values", "settings", "cause"),
    [
        (np.float32([1, np.nan]), codec("zfp", mode="fixed_accuracy", tolerance=1), "NaN"),
        (np.float64([1, -np.inf]), codec("numcodecs.zfpy", tolerance=1), "infinite"),
        (np.int32([1 << 30]), codec("zfp", mode="fixed_rate", rate=8), "so large"),
        (np.uint64([1 << 63]), codec("zfp", mode="reversible"), "too large"),
        (np.ones([1] * 5), codec("zfp", mode="reversible"), "four axes"),
        (np.int16([1]), codec("numcodecs.zfpy"), "takes int32"),
        (np.ones(1), codec("zfp", mode="fixed_rate"), "not valid"),
        (np.ones(1), codec("zfp", mode="fixed_rate", rate=1e30), "not valid"),
        (np.ones(1), codec("zfp", mode="expert", minbits=9, maxbits=1, maxprec=1, minexp=0), "not valid"),
        (np.ones(1), codec("numcodecs.bz2", level=10), "1 to 9"),
        (np.ones(1), codec("numcodecs.lzma", format=3), "not valid"),
        (np.ones(1), codec("numcodecs.lzma", filters=[DELTA] * 9), "not valid"),
    ],
)
def test_what_cannot_be_stored_is_refused(command, tmp_path, values, settings, cause):
    chunk = make(tmp_path, values.shape, values.dtype.name, [BYTES] * ("zfp" not in settings["name"]) + [settings])
    assert cause in write(command, tmp_path, values, status=1) and not chunk.exists()


@pytest.mark.parametrize(
    "codecs",
    [
        [BYTES, codec("numcodecs.bz2")],
        [BYTES, codec("numcodecs.lzma")],
        [codec("numcodecs.zfpy", tolerance=0.1)],
        [codec("zfp", mode="reversible")],
        [codec("zfp", mode="expert", minbits=1, maxbits=5, maxprec=64, minexp=-2)],
    ],
    ids=lambda codecs: codecs[-1]["name"],
)
def test_damaged_chunks(command, tmp_path, codecs):
    """A cut chunk is an error. A changed one is an error or, if the codec has a check, at least not misread."""
    values, dice, count = np.tile(smooth("f8", (9, 10)), (60, 1)), random.Random(1), 60
    make(tmp_path, values.shape, "float64", codecs, chunks=(9, 10))
    write(command, tmp_path, values)
    chunks = [tmp_path / f"c.{number}.0" for number in range(count)]
    whole = chunks[0].read_bytes()

    def reported():
        result = subprocess.run([conftest.PROGRAM, "check", tmp_path], capture_output=True, text=True)
        assert result.returncode == 1 and "Sanitizer" not in result.stderr and "runtime error" not in result.stderr
        return [chunk for chunk in chunks if f"{chunk.name}: " in result.stdout + result.stderr]

    for number, chunk in enumerate(chunks):
        chunk.write_bytes(whole[: (len(whole) - 8) * number // (count - 1)])  # The last word has padding.
    assert reported() == chunks
    for number, chunk in enumerate(chunks):
        at = number % len(whole) if number % 2 else dice.randrange(len(whole))
        noise = (
            bytes([whole[at] ^ 1 << number % 8]) if number % 3 else dice.choice([b"\xff" * 900, dice.randbytes(900)])
        )
        chunk.write_bytes(whole[:at] + noise + whole[at + len(noise) :])
    for chunk in set(chunks) - set(reported()) if len(codecs) == 2 else []:
        first = 9 * chunks.index(chunk)
        assert command("cat", tmp_path, "--raw", "--region", f"{first}:{first + 9},:") == values[:9].tobytes()


def reshape(*shape):
    return codec("reshape", shape=shape)


def transpose(*order):
    return codec("transpose", order=order)


def sharded(*codecs):
    return codec("sharding_indexed", chunk_shape=(4, 1, 3, 5), codecs=codecs, index_codecs=[BYTES])


@pytest.mark.parametrize(
    ("codecs", "model"),
    [
        ([reshape([0, 1], [2], 5)], lambda a: a),
        ([reshape(2, -1, [], 5)], lambda a: a),
        ([transpose(3, 0, 2, 1), reshape(10, 6)], lambda a: a.transpose(3, 0, 2, 1)),
        ([reshape([0, 1, 2], [3]), transpose(1, 0)], lambda a: a.reshape(12, 5).T),
        ([reshape(4, 1, 1, 15), transpose(3, 1, 0, 2), reshape(5 * 3, 4), transpose(1, 0)], lambda a: a),
        ([transpose(2, 3, 1, 0), reshape(3, 20), transpose(1, 0)], lambda a: a.transpose(2, 3, 1, 0).reshape(3, 20).T),
    ],
)
def test_reshape(command, tmp_path, codecs, model):
    values = np.arange(1, 61, dtype="i2").reshape(4, 1, 3, 5)
    for outer in ([*codecs, BYTES], [sharded(*codecs, BYTES)]):
        chunk = make(tmp_path, values.shape, "int16", outer)
        write(command, tmp_path, values)
        assert chunk.read_bytes()[:120] == model(values).tobytes()
        assert command("cat", tmp_path, "--raw", "--region", "1:3,0,1,2:") == values[1:3, 0, 1, 2:].tobytes()


@pytest.mark.parametrize(
    ("codecs", "cause"),
    [
        *[([bad, BYTES], "reshape's shape") for bad in (reshape(7, -1), reshape(-1, -1), reshape(0, -1), reshape(-2))],
        *[([reshape(*bad), BYTES], "reshape's shape") for bad in ([[2], [0], 5], [[4], -1], [3, [0], 5], [[0, 3], 3])],
        ([reshape(1 << 63, 1 << 63, -1), BYTES], "reshape's shape"),
        ([codec("reshape"), BYTES], "reshape's shape"),
        ([reshape(*[1] * 40, -1), BYTES], "more than 32"),
        ([reshape(2, 30), transpose(1, 0), BYTES], "split"),
        ([reshape(4, 1, 3, 5), sharded(BYTES)], "not before"),
    ],
)
def test_reshapes_that_are_refused(command, tmp_path, codecs, cause):
    make(tmp_path, (4, 1, 3, 5), "int16", codecs)
    assert cause in command("cat", tmp_path, status=1)


PARTS = "float16 bfloat16 float8_e3m4 float8_e4m3 float8_e4m3fnuz float8_e4m3b11fnuz float8_e5m2 float8_e5m2fnuz"
PARTS += " float8_e8m0fnu float6_e2m3fn float6_e3m2fn float4_e2m1fn"


@pytest.mark.parametrize("name", PARTS.split())
def test_complex_types_of_small_floats(command, tmp_path, name):
    sign = 1 if "e8m0" in name else -1
    parts = np.array([sign, 2, 0.5, 4, 2, 2, 4, 0.5]).astype(getattr(ml_dtypes, name, "f2"))
    chunk = make(tmp_path, [4], f"complex_{name}", [codec("bytes", endian="big")], chunks=[3], fill=[4, 0.5])
    chunk.write_bytes(stored := parts[:6].view(f"u{parts.itemsize}").byteswap().tobytes())
    assert command("cat", tmp_path).split() == [b"%d+2j" % sign, b"0.5+4j", b"2+2j", b"4+0.5j"]
    assert command("cat", tmp_path, "--npy").endswith(parts.astype("f4").tobytes())
    command("copy", tmp_path, copy := tmp_path.with_name(tmp_path.name + "copy"), "--chunks", "2", "--no-sync")
    assert read(command, copy, parts).tobytes() == parts.tobytes()
    chunk.unlink()
    write(command, tmp_path, parts)
    assert chunk.read_bytes() == stored and not (tmp_path / "c.1").exists()
    command(
        "create", copy, "--overwrite", "--shape", "1", "--dtype", f"complex_{name}", "--fill", "[2, 0.5]", "--no-sync"
    )
    assert json.loads((copy / "zarr.json").read_text())["fill_value"] == [2, 0.5]


def test_narrow_complex_types_are_packed_and_checked(command, tmp_path):
    chunk = make(tmp_path, [2], "complex_float4_e2m1fn", [codec("packbits")], fill=[0, 0])
    write(command, tmp_path, np.array([1, -2, 6, 0.5], ml_dtypes.float4_e2m1fn))
    assert chunk.read_bytes() == bytes([0xC2, 0x17]) and command("cat", tmp_path).split() == [b"1-2j", b"6+0.5j"]
    assert "more bits" in write(command, tmp_path, np.uint8([0, 0, 0, 16]), status=1)
