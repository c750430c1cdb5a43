"""A reader of undamaged rings and packets that follows docs/ring-format.md, and shares no code with zarr_ring.h."""

import io
import itertools
import struct
from typing import Any

import numpy as np
from google_crc32c import value as crc32c
from numcodecs import blosc

HEADER = struct.Struct("<4sIQIHBBQIIIIHHI")
TYPES = dict(enumerate(["?", "<i1", "<i2", "<i4", "<i8", "<u1", "<u2", "<u4", "<u8", "<f2", "<f4", "<f8"], 1))
DECLARATION, ROWS, LONG_ROW, COLUMNS, DROPPED = range(1, 6)


def number_in(data: bytes) -> int:
    return int.from_bytes(data, "little")


def parse_declaration(data: bytes) -> dict[str, Any]:
    stream = io.BytesIO(data)

    def number() -> int:
        byte = stream.read(1)[0]
        return byte if byte < 128 else byte - 128 + 128 * number()

    def text() -> str:
        return b"".join(iter(lambda: stream.read(1), b"\0")).decode()

    count, declared = number(), {"dim": text(), "attributes": text(), "variables": []}
    for _ in range(count):
        name, dtype, size, _, units, missing, _, rank = (
            text(),
            number(),
            number(),
            text(),
            text(),
            text(),
            text(),
            number(),
        )
        assert (size, rank) == (np.dtype(TYPES[dtype]).itemsize, 0)
        declared["variables"].append({"name": name, "dtype": TYPES[dtype], "units": units, "missing": missing})
    assert stream.read() == b""
    return declared


def row_type(declared: dict[str, Any]) -> np.dtype:
    return np.dtype([(variable["name"], variable["dtype"]) for variable in declared["variables"]])


def rows_of_frames(frames: bytes, count: int, dtype: np.dtype) -> bytes:
    rows = np.zeros(count, dtype)
    for name in dtype.names:
        size = number_in(frames[12:16])
        rows[name], frames = np.frombuffer(blosc.decompress(frames[:size]), dtype[name]), frames[size:]
    return rows.tobytes()


def read_sector(sector: bytes, dtype: np.dtype) -> bytes:
    _, sequence, _, _, _, _, unit, identity, *_, piece_size, _ = HEADER.unpack_from(sector)
    offset, row, rows = HEADER.size + piece_size + 4, number_in(sector[8:14]), b""
    while (offset := -(-offset // unit) * unit) < len(sector) and sector[offset] != 0xFF:
        place, record = struct.pack("<QII", identity, sequence, offset), sector[offset:]
        if record[0] % 2 == 0:
            payload, count = record[4 : 4 + dtype.itemsize], 1
            assert number_in(record[:4]) == 2 * (crc32c(place + payload) + row) % 2**32
            offset += 4 + len(payload)
        else:
            first, count, check = struct.unpack_from("<III", record, 4)
            payload = record[16 : 16 + number_in(record[1:4])]
            assert (first, check) == (row % 2**32, crc32c(place + record[:12] + payload))
            offset += 16 + len(payload)
            count *= record[0] != 0xA1
            payload = rows_of_frames(payload, count, dtype) if record[0] == 0xA5 else payload
        rows += payload
        row += count
    return rows


def read_ring(dump: bytes) -> tuple[dict[str, Any], int, np.ndarray]:
    """The declaration, the first row's number, and the rows."""
    size, count, _, check, total, piece_size = HEADER.unpack_from(dump)[8:14]
    sectors = [dump[at : at + size] for at in range(0, size * count, size) if dump[at : at + 4] == b"zrng"]
    sectors.sort(key=lambda sector: number_in(sector[4:8]))
    pieces = {}
    for sector in sectors:
        assert crc32c(sector[:52]) == number_in(sector[52:56])
        offset = HEADER.unpack_from(sector)[4]
        end = HEADER.size + min(piece_size, total - offset)
        pieces[offset] = sector[HEADER.size : end]
        assert crc32c(pieces[offset]) == number_in(sector[end : end + 4])
    for before, sector in itertools.pairwise(sectors):
        last, passed = number_in(before[14:16]), number_in(sector[4:8]) - number_in(before[4:8])
        assert number_in(sector[14:16]) // 2 == max((32767 if last % 2 else last // 2) - passed, 0)
    declaration = b"".join(pieces[offset] for offset in sorted(pieces))
    assert crc32c(declaration) == check
    dtype = row_type(declared := parse_declaration(declaration))
    rows = b"".join(read_sector(sector, dtype) for sector in sectors)
    return declared, number_in(sectors[0][8:14]), np.frombuffer(rows, dtype)


def split_packets(stream: bytes) -> list[bytes]:
    packets, at = [], 0
    while at < len(stream):
        packet = stream[at : at + number_in(stream[at + 2 : at + 4])]
        assert (packet[0], packet[1] >> 4, packet[4]) == (0xD7, 1, crc32c(packet[:4]) % 256)
        assert crc32c(packet[:-4]) == number_in(packet[-4:])
        packets.append(packet)
        at += len(packet)
    return packets


def read_packets(packets: list[bytes]) -> tuple[np.ndarray, int]:
    """The rows of packets that came in order, and how many were dropped before them."""
    dtype, whole, rows, dropped = np.dtype("u1"), b"", b"", 0
    for packet in packets:
        kind, body = packet[1] % 16, packet[15:-4]
        assert number_in(packet[9:15]) == dropped + len(rows) // dtype.itemsize
        if kind == DROPPED:
            dropped = number_in(body)
        elif kind == ROWS:
            rows += body
        else:
            assert number_in(body[:3]) == len(whole)
            if len(whole := whole + body[9:]) < number_in(body[3:6]):
                continue
            if kind == DECLARATION:
                assert crc32c(whole) == number_in(packet[5:9])
                dtype = row_type(parse_declaration(whole[:-8]))
            else:
                rows += whole if kind == LONG_ROW else rows_of_frames(whole, number_in(body[6:9]), dtype)
            whole = b""
    return np.frombuffer(rows, dtype), dropped
