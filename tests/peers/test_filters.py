"""Filters and checksums: the same bytes as numcodecs and zarr-python store, or else what their specification says."""

import json
import math

import exact
import numcodecs
import numpy as np
import pytest
import zarr
from binding import Array, Lengths, numpy_type

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

ON_BYTES = ("shuffle", "crc32", "crc32c", "adler32", "fletcher32")
CHAINS = [
    ("<i4", [("delta", dict(dtype="<i4"))]),
    ("<u2", [("delta", dict(dtype="<u2", astype="|i1")), ("crc32", {})]),
    ("<i8", [("delta", dict(dtype="<i8", astype="<i2")), ("shuffle", dict(elementsize=2))]),
    ("<f4", [("delta", dict(dtype="<f4"))]),
    ("<f8", [("delta", dict(dtype="<f8", astype="<f4"))]),
    ("<f4", [("fixedscaleoffset", dict(dtype="<f4", astype="<i2", scale=100, offset=0.3))]),
    (
        "<f8",
        [("fixedscaleoffset", dict(dtype="<f8", astype="|u1", scale=2.5, offset=-1)), ("delta", dict(dtype="|u1"))],
    ),
    ("<f4", [("fixedscaleoffset", dict(dtype="<f4", scale=0.7, offset=11.1))]),
    ("<f2", [("fixedscaleoffset", dict(dtype="<f2", astype="<i2", scale=3.3, offset=0.1))]),
    ("<i4", [("fixedscaleoffset", dict(dtype="<i4", astype="|u1", scale=0.3, offset=0))]),
    *(("<f8", [("quantize", dict(dtype="<f8", digits=digits))]) for digits in (-1, 0, 1, 3, 9)),
    *((dtype, [("bitround", dict(keepbits=bits))]) for dtype in ("<f2", "<f4", "<f8") for bits in (0, 3, 10)),
    ("<f8", [("astype", dict(decode_dtype="<f8", encode_dtype="<f4"))]),
    ("<f4", [("astype", dict(decode_dtype="<f4", encode_dtype="<i2"))]),
    ("|u1", [("astype", dict(decode_dtype="|u1", encode_dtype="<i8"))]),
    ("<c16", [("astype", dict(decode_dtype="<c16", encode_dtype="<c8"))]),
    ("|b1", [("packbits", {})]),
    *(("<f8", [("shuffle", dict(elementsize=size))]) for size in (1, 4, 8, 24)),
    *(("|u1", [(name, {})]) for name in ON_BYTES[1:]),
    *(("<u2", [(name, dict(location=place))]) for name in ON_BYTES[1:4] for place in ("start", "end")),
]
ONLY_V2 = [
    ("<f4", [("quantize", dict(dtype="<f4", astype="<f2", digits=2))]),
    (">i2", [("delta", dict(dtype=">i2", astype=">i4"))]),
    (">f8", [("fixedscaleoffset", dict(dtype=">f8", astype=">u2", scale=10, offset=0))]),
    ("<f4", [("delta", dict(dtype="<i4")), ("shuffle", {})]),
    ("<M8[s]", [("delta", dict(dtype="<i8", astype="<i4"))]),
    ("<f4", [("shuffle", dict(elementsize=4)), ("delta", dict(dtype="|u1"))]),
]
SCALINGS = [("<f4", 0.1, 5), ("<f8", -3.7, 0.25), ("<i2", -3, 50), ("<u8", 7, 0)]
SHAPE, CHUNKS = (7, 13), (3, 7)


def named(name, **settings):
    return {"name": name, "configuration": settings}


def v3_codecs(chain):
    first, last = (
        [named(f"numcodecs.{n}", **s) for n, s in chain if (n in ON_BYTES) == late] for late in (False, True)
    )
    return [*first, named("bytes", endian="little"), *last]


CASES = [(dtype, 2, [{"id": name, **settings} for name, settings in chain]) for dtype, chain in CHAINS + ONLY_V2]
CASES += [(dtype, 3, v3_codecs(chain)) for dtype, chain in CHAINS]
CASES += [(t, 3, [named("scale_offset", scale=s, offset=o), named("bytes", endian="big")]) for t, s, o in SCALINGS]
CASES += [("<i4", 3, [named("transpose", order=[1, 0]), *v3_codecs(CHAINS[0][1])])]
CASES += [
    ("<f4", 3, [named("scale_offset", scale=3), named("transpose", order=[1, 0]), named("bytes", endian="little")])
]


def create(path, dtype, codecs, shape, chunks=None, version=3, **more):
    member = "codecs_json" if version == 3 else "filters_json"
    desc = dict(shape=Lengths(*shape), chunks=Lengths(*(chunks or shape)), format=version, codec=1, **more)
    return Array(path, dtype, len(shape), desc | {member: json.dumps(codecs).encode()})


def chunks_of(path):
    files = [file for file in path.rglob("*") if file.is_file() and file.name[0].isdigit()]
    return {file.relative_to(path): file.read_bytes() for file in files}


@pytest.mark.parametrize("spelt, version, codecs", CASES, ids=str)
def test_we_store_what_zarr_python_stores(tmp_path, spelt, version, codecs):
    dtype = np.dtype(spelt)
    reals = np.random.default_rng(1).uniform(1, 99, SHAPE)
    values = (reals > 50 if dtype.kind == "b" else reals.astype("i8") if dtype.kind == "M" else reals).astype(
        numpy_type(dtype)
    )
    ours, theirs = (create(tmp_path / name, dtype, codecs, SHAPE, CHUNKS, version) for name in ("ours", "theirs"))
    ours.write(None, values, store_fill=True)
    peer = zarr.open_array(tmp_path / "theirs").with_config({"write_empty_chunks": True})
    peer[:] = values
    assert chunks_of(tmp_path / "ours") == chunks_of(tmp_path / "theirs") != {}
    assert theirs.read().tobytes() == peer[:].astype(values.dtype).tobytes()
    part = (slice(1, 6, 2), slice(5, 9, 1))
    assert np.array_equal(theirs.read(part), peer[part])


def test_codecs_are_written_under_the_names_that_zarr_python_knows(tmp_path):
    codecs = [named("delta", dtype="<i4"), named("endian", endian="little"), "shuffle", named("zlib", level=1), "crc32"]
    create(tmp_path, "int32", codecs, (9,)).write(None, np.arange(9, dtype="i4") ** 2)
    assert zarr.open_array(tmp_path)[:].tolist() == [n * n for n in range(9)]


@pytest.mark.parametrize(
    "codec, needed",
    [
        ({"id": "delta"}, "dtype"),
        ({"id": "quantize", "digits": 1}, "dtype"),
        ({"id": "fixedscaleoffset", "scale": 1, "offset": 0}, "dtype"),
        ({"id": "astype", "encode_dtype": "<f8"}, "decode_dtype"),
        ({"id": "astype", "decode_dtype": "<f4"}, "encode_dtype"),
    ],
)
def test_a_filter_that_numcodecs_would_refuse_is_not_created(tmp_path, codec, needed):
    with pytest.raises(TypeError, match=f"'{needed}'"):
        numcodecs.get_codec(codec)
    with pytest.raises(RuntimeError, match=f"the {codec['id']} filter needs {needed}"):
        create(tmp_path, "float32", [codec], (4,), version=2)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("outside", [False, True])
def test_filters_go_with_shards_and_compressors(tmp_path, outside):
    filters = [named("scale_offset", scale=4, offset=1)]
    if outside:
        inner = [named("bytes", endian="little"), named("zstd", level=1, checksum=False)]
        codecs = [*filters, named("sharding_indexed", chunk_shape=[4], codecs=inner, index_codecs=inner[:1])]
        array = create(tmp_path, "int32", codecs, (30,), (12,))
    else:
        desc = dict(shape=Lengths(30), chunks=Lengths(4), shards=Lengths(12), filters_json=json.dumps(filters).encode())
        array = Array(tmp_path, "int32", 1, desc)
    model = np.zeros(30, "i4")
    model[5:17] = np.arange(12)
    array.write((slice(5, 17, 1),), model[5:17])
    assert np.array_equal(zarr.open_array(tmp_path)[:], model)
    zarr.open_array(tmp_path)[15:22] = model[15:22] = -9
    assert np.array_equal(array.read(), model)


@pytest.mark.parametrize("name", ON_BYTES[1:])
def test_a_checksum_finds_damage(tmp_path, name):
    array = create(tmp_path, "uint8", [{"id": name}], (1001,), version=2)
    array.write(None, np.full(1001, 255, "u1"))
    assert zarr.open_array(tmp_path)[:].sum() == 255 * 1001
    stored = bytearray((tmp_path / "0").read_bytes())
    stored[500] ^= 1
    (tmp_path / "0").write_bytes(stored)
    with pytest.raises(RuntimeError, match=f"^0: the {name} checksum does not match"):
        array.read()


LOSSES = [
    ("float32", {"id": "fixedscaleoffset", "dtype": "<f4", "astype": "|u1", "scale": 10, "offset": 0}, 25.6),
    ("float32", {"id": "fixedscaleoffset", "dtype": "<f4", "astype": "<i2", "scale": 1, "offset": 0}, math.nan),
    ("float64", {"id": "astype", "decode_dtype": "<f8", "encode_dtype": "<f2"}, 1e6),
    ("int16", {"id": "scale_offset", "scale": 100}, 400),
]


@pytest.mark.parametrize("dtype, codec, value", LOSSES, ids=str)
def test_a_value_that_a_filter_would_lose_changes_nothing(tmp_path, dtype, codec, value):
    array = create(tmp_path, dtype, [codec], (4,), (1,), version=2)
    with pytest.raises(RuntimeError, match=f"does not fit the {codec['id']} filter"):
        array.write(None, np.array([1, 2, 3, value], dtype))
    assert array.stored() == []


AFTER_NO_NUMBER = [(math.nan, 2), (math.nan, math.inf), (math.inf, math.inf), (math.inf, -math.inf)]


@pytest.mark.parametrize(
    "dtype, astype, values", [("<i4", "|i1", [1, 2, 200]), *(("<f4", "<f4", [1, *pair]) for pair in AFTER_NO_NUMBER)]
)
def test_a_difference_that_would_not_come_back_is_refused(tmp_path, dtype, astype, values):
    array = create(tmp_path, np.dtype(dtype), [{"id": "delta", "dtype": dtype, "astype": astype}], (3,), version=2)
    with pytest.raises(RuntimeError, match=r"^0: value 2 of the chunk does not fit the delta filter"):
        array.write(None, np.array(values, dtype))


@pytest.mark.parametrize("rounding", exact.ROUNDINGS)
@pytest.mark.parametrize("beyond", [None, "clamp", "wrap"])
def test_cast_value_follows_its_specification(tmp_path, rounding, beyond):
    for source in ("float64", "int64"):
        for target in ("int8", "uint64", "uint4") + (
            () if beyond == "wrap" else ("float16", "float8_e4m3fn", "float32")
        ):
            numbers, wanted = [], []
            for number in exact.samples(source):
                rounded, fits = exact.cast(number, target, rounding)
                if not fits and (beyond is None or not math.isfinite(number)):
                    continue
                if not fits and beyond == "wrap":
                    least, most = exact.clamp(-1, target), exact.clamp(1, target)
                    rounded = (rounded - least) % (most - least + 1) + least
                elif not fits and (target in exact.INTEGERS or not exact.has(target, "inf")):
                    rounded = exact.clamp(rounded, target)
                numbers.append(number)
                wanted.append(rounded)
            path, settings = tmp_path / source / target, {"out_of_range": beyond} if beyond else {}
            codecs = [
                named("cast_value", data_type=target, rounding=rounding, **settings),
                named("bytes", endian="little"),
            ]
            create(path, source, codecs, (len(numbers),)).write(None, np.array(numbers, source))
            stored = exact.from_memory(np.frombuffer((path / "c/0").read_bytes(), exact.dtype_of(target)))
            assert exact.alike(stored, target) == exact.alike(wanted, target), (source, target)


def test_the_specifications_example_keeps_nan(tmp_path):
    cast = named("cast_value", data_type="uint8", scalar_map={"encode": [["NaN", 0]], "decode": [[0, "NaN"]]})
    codecs = [named("scale_offset", offset=-10, scale=0.1), cast, named("bytes")]
    array = create(tmp_path / "a", "float64", codecs, (4,), fill_json=b'"NaN"')
    array.write((slice(0, 3, 1),), np.array([0, 2540, 14.0]))
    assert list((tmp_path / "a/c/0").read_bytes()) == [1, 255, 2, 0]
    assert np.array_equal(array.read(), [0, 2540, 10, np.nan], equal_nan=True)
    with pytest.raises(RuntimeError, match=r"2600\.0 does not fit the cast_value filter"):
        array.write(None, np.full(4, 2600.0))
    with pytest.raises(RuntimeError, match="fill_value does not come back"):
        create(tmp_path / "b", "float64", codecs, (4,), fill_json=b"3")


PACKINGS = [("bool", 0, 0), ("int4", 0, 3), ("uint2", 0, 1), ("int16", 2, 11), ("uint64", 0, 63), ("uint32", 0, 4)]


@pytest.mark.parametrize("padding", ["none", "first_byte", "last_byte"])
@pytest.mark.parametrize("name, first, last", PACKINGS)
def test_packbits_follows_its_specification(tmp_path, name, first, last, padding):
    width = last - first + 1
    fields = [int(n) % 2**width for n in np.random.default_rng(1).integers(0, 2**63, 11, dtype="u8") * 2 + 1]
    fields[3] = 0
    numbers = [(n - (n >> width - 1 << width) * name.startswith("int")) << first for n in fields]
    values = exact.to_memory(numbers, name)
    codecs = [named("packbits", first_bit=first, last_bit=last, padding_encoding=padding)]
    array = create(tmp_path, values.dtype, codecs, (11,))
    array.write(None, values)
    packed = sum(n << i * width for i, n in enumerate(fields)).to_bytes((11 * width + 7) // 8, "little")
    count = bytes([-11 * width % 8])
    wanted = {"none": packed, "first_byte": count + packed, "last_byte": packed + count}[padding]
    assert (tmp_path / "c/0").read_bytes() == wanted
    assert array.read().tobytes() == values.tobytes()


@pytest.mark.parametrize(
    "dtype, given, kept",
    [
        ("uint8", [0, 1, 9, 11, 123, 200, 208, 209, 255], [0, 1, 8, 12, 128, 192, 192, 224, 224]),
        ("int8", [-128, -11, 127], [-128, -12, 112]),
        ("float16", [65504, math.inf, -1.0625], [61440, math.inf, -1]),
    ],
)
def test_bitround_never_leaves_the_range(tmp_path, dtype, given, kept):
    array = create(tmp_path, dtype, [named("bitround", keepbits=3), named("bytes", endian="little")], (len(given),))
    array.write(None, np.array(given, dtype))
    assert array.read().tolist() == kept
