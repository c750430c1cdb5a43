"""Reading into and writing from another type, against exact fractions and NumPy."""

import exact
import numpy as np
import pytest
import zarr
from binding import Array, Lengths, convert, type_number

CLAMP = 1
NAMES = exact.INTEGERS + exact.FLOATS


@pytest.mark.parametrize("source", NAMES)
def test_every_pair_of_types_follows_the_model(source):
    numbers = exact.samples(source)
    values = exact.to_memory(numbers, source)
    for target in NAMES:
        results = [exact.cast(number, target) for number in numbers]
        wanted = [
            float(n) if target in exact.FLOATS else n
            for n in (r if fits else exact.clamp(r, target) for r, fits in results)
        ]
        got = exact.from_memory(convert(values, exact.dtype_of(target), CLAMP))
        assert exact.alike(got, target) == exact.alike(wanted, target), target
        fitting = np.array([fits for _, fits in results])
        convert(values[fitting], exact.dtype_of(target))
        for index in np.flatnonzero(~fitting)[::7]:
            with pytest.raises(RuntimeError, match=f"does not fit {target}"):
                convert(values[index : index + 1], exact.dtype_of(target))


@pytest.mark.parametrize("target", [name for name in exact.FLOATS if not name.endswith("fnu")])
def test_floats_round_as_numpy_does(target):
    values = np.random.default_rng(1).uniform(-6, 6, 5000).astype("f4")
    assert convert(values, exact.dtype_of(target)).tobytes() == values.astype(exact.dtype_of(target)).tobytes()


def test_bools_complex_numbers_and_times():
    assert convert(np.array([0, -0.0, 0.1, np.nan]), np.dtype("?")).tolist() == [False, False, True, True]
    assert convert(np.array([True, False]), np.dtype("c8")).tolist() == [1, 0]
    assert convert(np.array([1.5 - 2j], "c8"), np.dtype("c16")).tolist() == [1.5 - 2j]
    assert convert(np.array([3 + 0j, 4 + 1j]), np.dtype("i2"), CLAMP).tolist() == [3, 4]
    assert convert(np.array([86400], "M8[s]"), np.dtype("f8")).tolist() == [86400]
    with pytest.raises(RuntimeError, match=r"\[4.0, 1.0\] does not fit float64"):
        convert(np.array([4 + 1j]), np.dtype("f8"))
    with pytest.raises(RuntimeError, match="no conversion"):
        convert(np.array([b"1"]), np.dtype("i4"))


@pytest.mark.parametrize("layout", [{}, {"shards": Lengths(4, 6)}, {"order_f": True, "big_endian": True}], ids=str)
def test_regions_convert_both_ways(tmp_path, layout):
    array = Array(tmp_path, "int16", 2, dict(shape=Lengths(9, 10), chunks=Lengths(2, 3), fill_json=b"-7", **layout))
    model, as_double = np.full((9, 10), -7, "i2"), {"as_dtype": type_number("float64")}
    part, padded = (slice(1, 6, 2), slice(2, 9, 1)), np.arange(60.0).reshape(3, 20) * 1.3
    array.write(part, padded[:, 1:15:2], **as_double)
    model[part] = np.rint(padded[:, 1:15:2])
    array.append(np.broadcast_to(np.arange(10.0), (3, 10)), 0, **as_double)
    model = np.vstack([model, np.tile(np.arange(10), (3, 1))])
    assert np.array_equal(zarr.open_array(tmp_path)[:], model)
    into = np.zeros((10, 14), "f4").T[:12]
    assert np.array_equal(array.read(into=into, as_dtype=type_number("float32")), model)
    with pytest.raises(RuntimeError, match=r"c/\d/\d: the value -7 does not fit uint8"):
        array.read(into=np.zeros((12, 10), "u1"), as_dtype=type_number("uint8"))
    clamped = array.read(into=np.zeros((12, 10), "u1"), as_dtype=type_number("uint8"), overflow=CLAMP)
    assert np.array_equal(clamped, np.maximum(model, 0))


def test_a_write_that_overflows_changes_nothing(tmp_path):
    array = Array(tmp_path, "uint8", 1, dict(shape=Lengths(3000), chunks=Lengths(10)))
    values = np.append(np.ones(2999, "i4"), np.int32(256))
    with pytest.raises(RuntimeError, match="the value 256 does not fit uint8"):
        array.write(None, values, as_dtype=type_number("int32"))
    assert array.stored() == []
