"""The usual codecs. zarr-python's and numcodecs' own objects do as well, and so does a codec's JSON as a dict."""

import dataclasses
import enum
from typing import Any, ClassVar, Literal


@dataclasses.dataclass(frozen=True, kw_only=True)
class Codec:
    name: ClassVar[str]

    def to_dict(self) -> dict[str, Any]:
        """As format 3 spells it."""
        settings = dataclasses.asdict(self)
        return {"name": self.name, "configuration": settings} if settings else {"name": self.name}

    def get_config(self) -> dict[str, Any]:
        """As format 2 spells it."""
        return {"id": self.name, **dataclasses.asdict(self)}


@dataclasses.dataclass(frozen=True, kw_only=True)
class BytesCodec(Codec):
    name = "bytes"
    endian: Literal["little", "big"] = "little"


@dataclasses.dataclass(frozen=True, kw_only=True)
class TransposeCodec(Codec):
    name = "transpose"
    order: tuple[int, ...]


BloscShuffle = enum.StrEnum("BloscShuffle", "noshuffle shuffle bitshuffle")
BloscCname = enum.StrEnum("BloscCname", "lz4 lz4hc zlib zstd")


@dataclasses.dataclass(frozen=True, kw_only=True)
class BloscCodec(Codec):
    name = "blosc"
    cname: str = "zstd"
    clevel: int = 5
    shuffle: Literal["noshuffle", "shuffle", "bitshuffle"] | BloscShuffle = "shuffle"
    typesize: int | None = None
    """None: the size of the array's values."""
    blocksize: int = 0

    def get_config(self) -> dict[str, Any]:
        config = super().get_config() | {"shuffle": ("noshuffle", "shuffle", "bitshuffle").index(self.shuffle)}
        del config["typesize"]
        return config


@dataclasses.dataclass(frozen=True, kw_only=True)
class ZstdCodec(Codec):
    name = "zstd"
    level: int = 0
    checksum: bool = False

    def get_config(self) -> dict[str, Any]:
        # Older numcodecs know no checksum, and refuse a setting that they do not know.
        return super().get_config() if self.checksum else {"id": self.name, "level": self.level}


@dataclasses.dataclass(frozen=True, kw_only=True)
class GzipCodec(Codec):
    name = "gzip"
    level: int = 5


@dataclasses.dataclass(frozen=True, kw_only=True)
class Crc32cCodec(Codec):
    name = "crc32c"
