"""Each machine reads what the others wrote, and zarr-python judges them all."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import zarr
from numcodecs import Blosc
from zarr.codecs import BloscCodec, BytesCodec, Crc32cCodec, TransposeCodec

BUILD = Path(os.environ.get("BUILD", "build")).resolve()
AARCH64 = BUILD / "aarch64-linux-gnu"
MACHINES = {
    "host": [BUILD / "cross/host/exchange"],
    "aarch64": ["qemu-aarch64", AARCH64 / "cross/host/exchange"],
    "arm": ["qemu-arm", BUILD / "cross/arm/exchange"],
    "powerpc": ["qemu-ppc", BUILD / "cross/powerpc/exchange"],
    "riscv64": ["qemu-riscv64", BUILD / "cross/riscv64/exchange"],
    "wasi": ["node", "--no-warnings", Path(__file__).with_name("wasi.mjs").resolve(), BUILD / "cross/wasi/exchange"],
}
DTYPES = ["uint8", "int16", "uint32", "int64", "float32", "float64", "complex64", "complex128"]
LAYOUTS = {
    "blosc": {"compressors": BloscCodec(cname="lz4", shuffle="shuffle")},
    "bits": {"compressors": [BloscCodec(cname="lz4", shuffle="bitshuffle"), Crc32cCodec()]},
    "raw-big": {"compressors": None, "serializer": BytesCodec(endian="big")},
    "sharded": {
        "compressors": BloscCodec(cname="blosclz"),
        "shards": (32, 64),
        "filters": TransposeCodec(order=(1, 0)),
    },
    "v2": {"compressors": Blosc(cname="lz4"), "zarr_format": 2},
}


def values_of(dtype):
    kind = np.dtype(dtype)
    parts = 2 if kind.kind == "c" else 1
    n = np.arange(37 * 50 * parts)
    n[32 * 50 * parts :] = 7
    if kind.kind in "fc":
        return (n * 1.25 - 300.5).astype(f"f{kind.itemsize // parts}").view(kind).reshape(37, 50)
    formulas = {"uint8": n % 251, "int16": n * 13 - 9000, "uint32": 0x81020304 + n, "int64": -0x0102030405060708 + n}
    return formulas[dtype].astype(kind).reshape(37, 50)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exchange")
    for machine, command in MACHINES.items():
        subprocess.run([*command, "write", machine], cwd=folder, check=True)
    for layout, settings in LAYOUTS.items():
        for dtype in DTYPES:
            data = values_of(dtype)
            path = folder / "python" / f"{layout}-{dtype}"
            zarr.create_array(path, data=data, chunks=(16, 32), fill_value=data[-1, -1], **settings)
    return folder


@pytest.mark.parametrize("machine", MACHINES)
def test_zarr_python_reads_what_the_machine_wrote(machine, written):
    for layout in LAYOUTS:
        for dtype in DTYPES:
            stored = zarr.open_array(written / machine / f"{layout}-{dtype}", mode="r")[:]
            np.testing.assert_array_equal(stored, values_of(dtype), err_msg=f"{layout}-{dtype}")


@pytest.mark.parametrize("machine", MACHINES)
def test_the_machine_reads_what_all_wrote(machine, written):
    subprocess.run([*MACHINES[machine], "check", "python", *MACHINES], cwd=written, check=True)


def test_32_processes_append_on_aarch64(tmp_path):
    subprocess.run(["qemu-aarch64", AARCH64 / "cross/append", tmp_path], check=True)
    batches = zarr.open_array(tmp_path, mode="r")[:].reshape(-1, 1000)
    np.testing.assert_array_equal(batches[np.argsort(batches[:, 0])].ravel(), np.arange(1_000_000))


@pytest.mark.parametrize("codec", ["zstd", "blosc-zstd", "lz4", "blosc-lz4hc"])
@pytest.mark.filterwarnings("ignore:Numcodecs codecs are not in the Zarr version 3")
def test_the_cross_built_command_is_static_and_compresses(codec, tmp_path):
    command, data = ["qemu-aarch64", AARCH64 / "zarr"], np.arange(10_000, dtype="<i4") // 100
    headers = subprocess.run(["readelf", "-hlW", command[1]], capture_output=True, text=True, check=True).stdout
    assert "AArch64" in headers and "INTERP" not in headers and "DYNAMIC" not in headers
    subprocess.run([*command, "create", tmp_path, "--shape=10000", "--dtype=int32", f"--codec={codec}"], check=True)
    subprocess.run([*command, "write", tmp_path], input=data.tobytes(), check=True)
    np.testing.assert_array_equal(zarr.open_array(tmp_path, mode="r")[:], data)
    assert (tmp_path / "c/0").stat().st_size < data.nbytes / 10
