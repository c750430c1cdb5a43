"""Builds the extension module of zarrh, on the optional libraries that link. The rest is in pyproject.toml."""

import os
import re
import tempfile
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

# The name, its switch, its headers, an expression that needs it, and what to link. libcurl 7.87 brought that constant.
OPTIONAL = [
    ("zstd", "ZARR_USE_ZSTD", ["zstd.h"], "ZSTD_versionNumber()", ["zstd"]),
    ("zlib", "ZARR_USE_ZLIB", ["zlib.h"], "zlibVersion()", ["z"]),
    ("libdeflate", "ZARR_USE_LIBDEFLATE", ["zlib.h", "libdeflate.h"], "libdeflate_crc32(0, 0, 0)", ["deflate", "z"]),
    ("curl", "WITH_CURL", ["curl/curl.h", "expat.h"], "curl_version_info(CURLVERSION_ELEVENTH)", ["curl", "expat"]),
    ("bz2", "ZARR_CODECS_USE_BZ2", ["bzlib.h"], "BZ2_bzlibVersion()", ["bz2"]),
    ("lzma", "ZARR_CODECS_USE_LZMA", ["lzma.h"], "lzma_version_number()", ["lzma"]),
    ("zfp", "ZARR_CODECS_USE_ZFP", ["zfp.h"], "zfp_field_blocks(0)", ["zfp", "m"]),
]


class BuildOnWhatLinks(build_ext):
    """ZARRH_WITH="zstd zlib" names the libraries, which must then be there."""

    def links(self, headers: list[str], expression: str, libraries: list[str]) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            includes = "".join(f"#include <{header}>\n" for header in headers)
            source.write_text(f"{includes}int main(void) {{ return !{expression}; }}\n")
            try:
                objects = self.compiler.compile([str(source)], output_dir=folder)
                self.compiler.link_shared_object(objects, f"{folder}/probe.so", libraries=libraries)
            except (CompileError, LinkError):
                return False
        return True

    def build_extension(self, extension: Extension) -> None:
        wanted = os.environ["ZARRH_WITH"].split() if "ZARRH_WITH" in os.environ else None
        found = []
        for name, switch, headers, expression, libraries in OPTIONAL:
            if (wanted is None or name in wanted) and self.links(headers, expression, libraries):
                found.append(name)
                extension.define_macros.append((switch, None))
                extension.libraries += libraries
        if lacking := set(wanted or ()) - set(found):
            raise LinkError(f"ZARRH_WITH names what is unknown or does not link: {', '.join(sorted(lacking))}")
        extension.define_macros.append(("ZARRH_LIBRARIES", f'"{" ".join(found)}"'))
        super().build_extension(extension)


# CFLAGS takes the place of Python's own flags, and so of its -O.
optimisation = [] if re.search(r"(^|\s)-O", os.environ.get("CFLAGS", "")) else ["-O2", "-g0"]
setup(
    version=re.findall(r'define ZARR_VERSION "(.*)"', Path("zarr.h").read_text(encoding="utf-8"))[0],
    ext_modules=[
        Extension(
            "zarrh._native",
            sorted(map(str, Path("ports/python/native").glob("*.c"))),
            include_dirs=[".", "ports"],
            define_macros=[("_GNU_SOURCE", "1"), ("_FILE_OFFSET_BITS", "64")],
            libraries=["m"],
            extra_compile_args=["-std=c11", "-pthread", "-fvisibility=hidden", *optimisation],
            extra_link_args=["-pthread"],
            py_limited_api=True,
        )
    ],
    cmdclass={"build_ext": BuildOnWhatLinks},
    # What was found may have changed since the last build.
    options={"build": {"build_base": "build/setuptools", "force": True}, "bdist_wheel": {"py_limited_api": "cp311"}},
)
