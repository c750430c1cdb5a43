# make run      writes an array and reads it back     make build/zarr  the command
# make test     every suite whose tools are present   make bench       speed beside the peers
# make install  see mk/install.mk                     make lint        formatters and analysers
# make dist     the release's archive                 make headers     joins the sources into headers
# make quick    the unit and model tests, for the inner loop
# tools/setup.sh installs what the suites need. PYTHON= names the interpreter that has the peers.

# CROSS=aarch64-linux-gnu- builds static programs for that target, in a folder of their own.
CROSS ?=
ifneq ($(CROSS),)
CC := $(CROSS)gcc
LDFLAGS += -static
BUILD ?= build/$(CROSS:-=)
endif
BUILD ?= build
DEPS ?= $(or $(ZARR_DEPS),$(HOME)/.cache/zarr.h)
PYTHON ?= $(firstword $(wildcard $(DEPS)/peers/bin/python) python3)
DEBUG_INFO ?= -g
CFLAGS ?= -O2 $(DEBUG_INFO)
WARNINGS := -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wcast-qual -Wundef -Wvla -Wwrite-strings
CODECS := -DZARR_USE_ZSTD -DZARR_USE_LZ4 -DZARR_USE_ZLIB
# libdeflate is used where it links, unless WITH_LIBDEFLATE= leaves it out. It is looked for once, when it is needed.
WITH_LIBDEFLATE = $(eval WITH_LIBDEFLATE := $(call links,libdeflate))$(WITH_LIBDEFLATE)
LIBDEFLATE = $(if $(WITH_LIBDEFLATE),-DZARR_USE_LIBDEFLATE)
CODEC_LIBS = -lzstd -llz4 -lz $(if $(WITH_LIBDEFLATE),-ldeflate)
COMPILE = $(CC) -std=c99 $(WARNINGS) -I. $(CFLAGS) $(CPPFLAGS)
# links_with FLAGS: a shell command that succeeds if the C program on its input compiles and links. The output is a
# file of its own: some linkers remove what they are given, which as root could be /dev/null.
links_with = (out=$$(mktemp) || exit; trap 'rm -f "$$out"' EXIT; $(CC) $(CPPFLAGS) -x c - -o "$$out" $(LDFLAGS) $1 2>/dev/null)
export BUILD DEPS PYTHON WARNINGS

.PHONY: all run clean headers
.DELETE_ON_ERROR:
all: $(if $(CROSS),$(BUILD)/zarr,$(BUILD)/examples/hello lib)

zarr.h: $(wildcard src/*/*) src/header.in tools/amalgamate.awk
	awk -f tools/amalgamate.awk src/header.in > $@.new && mv $@.new $@

# ports/zarr_NAME.h is joined from ports/src/NAME, where that folder exists.
JOINED_PORTS := $(patsubst ports/src/%/header.in,ports/zarr_%.h,$(wildcard ports/src/*/header.in))
.SECONDEXPANSION:
$(JOINED_PORTS): ports/zarr_%.h: $$(wildcard ports/src/%/*) tools/amalgamate.awk
	awk -f tools/amalgamate.awk ports/src/$*/header.in > $@.new && mv $@.new $@
headers: zarr.h $(JOINED_PORTS)

run: $(BUILD)/examples/hello
	$< $(BUILD)/hello.zarr

# Each FLAGS.NAME is a variant of the library. It is compiled once, as $(BUILD)/NAME.o, and programs link it.
SANITIZE := -O0 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all
FLAGS.plain :=
FLAGS.full = $(CODECS) $(LIBDEFLATE) -fPIC
FLAGS.small := -Os -g0 -DZARR_NO_SIMD
FLAGS.sanitized = $(CODECS) $(LIBDEFLATE) $(SANITIZE) -Og
FLAGS.sanitized-builtin := $(filter-out -DZARR_USE_LZ4,$(CODECS)) $(SANITIZE) -Og
FLAGS.tiny := $(SANITIZE) -Os -DZARR_TINY -DZARR_NO_SIMD
FLAGS.tsan := $(CODECS) -Og -fsanitize=thread
VARIANTS := $(patsubst FLAGS.%,%,$(filter FLAGS.%,$(.VARIABLES)))
$(VARIANTS:%=$(BUILD)/%.o): $(BUILD)/%.o: zarr.h
	@mkdir -p $(@D)
	$(COMPILE) $(WERROR) $(FLAGS.$*) -DZARR_IMPLEMENTATION -x c -c $< -o $@

# With this, a source that defines ZARR_IMPLEMENTATION links one of those objects too.
LINKED := -DZARR_SINGLE_HEADER_IMPLEMENTED
$(BUILD)/examples/ome_image: ports/zarr_stream.h
$(BUILD)/examples/%: examples/%.c $(BUILD)/plain.o
	@mkdir -p $(@D)
	$(COMPILE) $(WERROR) $(LINKED) $(filter %.c %.o,$^) -o $@ $(LDFLAGS) -lm -pthread
$(BUILD)/examples/%: examples/%.cpp ports/zarr.hpp $(BUILD)/plain.o
	@mkdir -p $(@D)
	$(CXX) -std=c++11 $(WARNINGS) $(WERROR) $(CXXFLAGS) -I. $(LINKED) $(filter-out %.hpp,$^) -o $@ $(LDFLAGS) -pthread

clean:
	rm -rf build

include $(wildcard mk/*.mk)
