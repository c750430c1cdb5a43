"""What the examples write, as xarray, zarr-python 3 and 2, numcodecs and GDAL read it."""

import bz2
from concurrent.futures import ThreadPoolExecutor

import numcodecs
import numpy as np
import pytest
import xarray
import zarr
from readers import gdal_reads, zarr_2_reads

pytestmark = pytest.mark.filterwarnings("error")
both_formats = pytest.mark.parametrize("zarr_format", [2, 3])


def stored_weather(days):
    hour, y, x = np.ogrid[: 24 * days, :19, :36]
    return {
        "time": hour.ravel(),
        "lat": np.arange(-90, 91, 10),
        "lon": np.arange(0, 360, 10),
        "temperature": np.where(y == 0, np.nan, 240 + y * (19 - y) // 2 + (hour + x) % 7),
        "rain": np.where(y == 0, -32768, hour * x % 11),
    }


def check_with_xarray(path, days):
    want = stored_weather(days)
    want["time"] = np.datetime64("2025-01-01T00") + want["time"]
    want["rain"] = np.where(want["rain"] < 0, np.nan, want["rain"] / 4)
    dataset = xarray.open_zarr(path, chunks=None)
    assert set(dataset.coords) == {"time", "lat", "lon"}
    assert dataset.rain.dims == ("time", "lat", "lon")
    for name, values in want.items():
        np.testing.assert_array_equal(dataset[name].values, values, name)


@both_formats
def test_xarray_opens_the_weather_before_and_after_appends(example, tmp_path, zarr_format):
    for days in 1, 2, 3:
        assert example("weather", tmp_path, zarr_format) == f"{24 * days} hours\n"
        check_with_xarray(tmp_path, days)
    assert zarr.open_group(tmp_path, mode="r").metadata.zarr_format == zarr_format


@both_formats
def test_overlapping_runs_each_add_a_day_of_their_own(example, tmp_path, zarr_format):
    with ThreadPoolExecutor(8) as pool:
        printed = list(pool.map(lambda _: example("weather", tmp_path, zarr_format), range(24)))
    check_with_xarray(tmp_path, 24)
    assert sorted(int(line.split()[0]) for line in printed) == list(range(24, 25 * 24, 24))


@both_formats
def test_the_weather_refuses_maps_that_someone_else_made_longer(example, tmp_path, zarr_format):
    example("weather", tmp_path, zarr_format)
    zarr.open_array(tmp_path / "rain").append(np.ones((24, 19, 36), "i2"))
    assert 'rain: its length along "time" is 48' in example("weather", tmp_path, zarr_format, status=1)
    check_with_xarray(tmp_path, 1)


@both_formats
def test_gdal_and_zarr_2_read_the_weather(example, tmp_path, zarr_format):
    path = tmp_path / "weather.zarr"
    for _ in range(2):
        example("weather", path, zarr_format)
    arrays = gdal_reads(path)
    assert arrays["temperature"]["unit"] == "K"
    assert (arrays["rain"]["nodata_value"], arrays["rain"]["scale"]) == (-32768, 0.25)
    readings = [{name: np.array(array["values"], float) for name, array in arrays.items()}]
    if zarr_format == 2:
        readings.append(zarr_2_reads(path))
    for reading in readings:
        np.testing.assert_equal(reading, stored_weather(2))


def pyramid():
    step, y, x = np.ogrid[:6, :600, :800]
    levels = [np.stack([(x * x + y * y) // 8 + 100 * step, 2 * x + 4 * y + 100 * step], axis=1) % 4096]
    for _ in range(2):
        height, width = levels[-1].shape[2:]
        levels.append(levels[-1].reshape(6, 2, height // 2, 2, width // 2, 2).mean((3, 5)).round())
    return {str(number): level for number, level in enumerate(levels)}


@both_formats
def test_the_image_follows_ome_ngff(example, tmp_path, zarr_format):
    """The rules are those that versions 0.4 and 0.5 of the specification give for multiscales, axes and omero."""
    path = tmp_path / "image.ome.zarr"
    example("ome_image", path, zarr_format)
    group = zarr.open_group(path, mode="r")
    ome = group.attrs["ome"] if zarr_format == 3 else group.attrs
    (image,) = ome["multiscales"]
    assert (ome if zarr_format == 3 else image)["version"] == {2: "0.4", 3: "0.5"}[zarr_format]
    assert [axis["type"] for axis in image["axes"]] == ["time", "channel", "space", "space"]
    assert [dataset["path"] for dataset in image["datasets"]] == list(pyramid())
    for dataset, (name, values) in zip(image["datasets"], pyramid().items(), strict=True):
        np.testing.assert_array_equal(group[name][...], values)
        scale, shift = dataset["coordinateTransformations"]
        assert (scale["type"], shift["type"]) == ("scale", "translation")
        # Every level covers the same 300 x 400 micrometres, from the same corner.
        assert np.multiply(scale["scale"], values.shape) == pytest.approx([0.6, 2, 300, 400])
        corner = np.array(shift["translation"]) - np.array(scale["scale"]) / 2
        assert corner.tolist() == [-0.05, -0.5, -0.25, -0.25]
        if zarr_format == 3:
            assert list(group[name].metadata.dimension_names) == [axis["name"] for axis in image["axes"]]
        else:
            assert (path / name / "5/1/0/0").is_file()
    assert len(ome["omero"]["channels"]) == 2
    for channel in ome["omero"]["channels"]:
        assert len(bytes.fromhex(channel["color"])) == 3
        assert set(channel["window"]) == {"min", "max", "start", "end"}
    np.testing.assert_array_equal(gdal_reads(path / "2")["2"]["values"], pyramid()["2"])
    if zarr_format == 2:
        np.testing.assert_equal(zarr_2_reads(path), pyramid())


@both_formats
def test_bz2_both_ways(example, tmp_path, zarr_format):
    example("bz2_codec", tmp_path / "ours", zarr_format)
    assert zarr.open_array(tmp_path / "ours")[:].tolist() == [i * i for i in range(1000)]
    assert (tmp_path / "ours" / ("0" if zarr_format == 2 else "c/0")).read_bytes().startswith(b"BZh9")

    values = np.random.default_rng(1).normal(size=(30, 7))
    codec = numcodecs.BZ2(3) if zarr_format == 2 else {"name": "numcodecs.bz2", "configuration": {"level": 3}}
    zarr.create_array(tmp_path / "theirs", data=values, chunks=(8, 4), compressors=[codec], zarr_format=zarr_format)
    assert list(map(float, example("bz2_codec", tmp_path / "theirs").split())) == values.ravel().tolist()


def test_bz2_takes_several_streams_and_refuses_damage(example, tmp_path):
    zarr.create_array(tmp_path, shape=(4,), chunks=(4,), dtype="u1", compressors=numcodecs.BZ2(), zarr_format=2)
    (tmp_path / "0").write_bytes(bz2.compress(b"\1") + bz2.compress(b"\2\3\4"))
    assert example("bz2_codec", tmp_path).split() == list("1234")
    whole = bz2.compress(b"abcd")
    for damaged in b"", whole[:20], whole[:-1], whole[:10] + b"\0" + whole[11:], bz2.compress(b"abcde"):
        (tmp_path / "0").write_bytes(damaged)
        assert example("bz2_codec", tmp_path, status=1).startswith("0: ")


@pytest.mark.parametrize("samples", [0, 512, 1000])
def test_the_loader_gives_each_sample_once_with_its_own_label(example, tmp_path, samples):
    features = np.random.default_rng(0).integers(-999, 999, (samples, 9), np.int16)
    group = zarr.create_group(tmp_path)
    blosc = zarr.codecs.BloscCodec(cname="lz4")
    group.create_array("features", data=features, chunks=(16, 4), shards=(256, 8), compressors=blosc)
    group.create_array("labels", data=np.arange(samples), chunks=(100,), compressors=None)
    printed = [tuple(map(int, line.split())) for line in example("loader", tmp_path).splitlines()]
    assert sorted(printed) == list(enumerate(features.sum(axis=1).tolist()))
    assert samples == 0 or printed != sorted(printed)
