# make run    writes an array and reads it back     make build/zarr  the command
# make test   every suite whose tools are present   make bench       speed beside the peers
# make lint   formatters and analysers              make zarr.h      joins src/ into the header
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
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wcast-qual -Wundef -Wvla -Wwrite-strings
CODECS := -DZARR_USE_ZSTD -DZARR_USE_LZ4 -DZARR_USE_ZLIB
CODEC_LIBS := -lzstd -llz4 -lz
COMPILE = $(CC) -std=c99 $(WARNINGS) $(CFLAGS) $(CPPFLAGS) -I.
export BUILD DEPS PYTHON WARNINGS

.PHONY: all run clean
.DELETE_ON_ERROR:
all: $(BUILD)/examples/hello $(if $(CROSS),$(BUILD)/zarr)

zarr.h: $(wildcard src/*/*) src/header.in tools/amalgamate.awk
	awk -f tools/amalgamate.awk src/header.in > $@.new && mv $@.new $@

run: $(BUILD)/examples/hello
	$< $(BUILD)/hello.zarr

$(BUILD)/examples/%: examples/%.c zarr.h
	@mkdir -p $(@D)
	$(COMPILE) $< -o $@ $(LDFLAGS) -pthread

# The library alone, and with all three compression libraries.
$(BUILD)/plain.o $(BUILD)/full.o: zarr.h
	@mkdir -p $(@D)
	$(COMPILE) -DZARR_IMPLEMENTATION $(if $(findstring full,$(@F)),$(CODECS)) -x c -c $< -o $@

clean:
	rm -rf build

include $(wildcard mk/*.mk)
