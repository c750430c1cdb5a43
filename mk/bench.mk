# make bench [ROWS=read-gzip,series] [THREADS=2] [RACE_SECONDS=1] [TMPFS=dir] [DISK=dir]  the rows on real data
# make bench ONLY=read,boxes|all [LAYOUTS=blosc,raw]  the parts on synthetic data; all adds S3
# make bench ONLY=sweep [SWEEP=REGEX]  the other orders, filters, codecs and types, beside zarr-python
# make bench ONLY=release [RELEASE=COMMIT]  the synthetic rows, beside an earlier release
# make bench-docs writes the last run's figures into docs/speed.md, its chart and README.md.
# make bench-datasets is make bench ONLY=dataset.
.PHONY: bench bench-datasets bench-docs $(BUILD)/bench/release.so

BENCH := $(BUILD)/bench
BENCH_SOURCES := tests/bench/ours.c tests/bench/kernels.c tests/bench/datasets.c
BENCH_INPUTS := $(BENCH_SOURCES) tests/bench/bench.h zarr.h
BENCH_FLAGS = -std=c99 $(WARNINGS) -I. $(CFLAGS) $(CPPFLAGS) -D_GNU_SOURCE -pthread
# The library is built twice: in liblz4/ with that library, and in builtin/ with its own LZ4 coder.
BENCH_CODECS = -DZARR_USE_ZSTD $(if $(filter liblz4,$*),-DZARR_USE_LZ4)
BENCH_ARM_CC := aarch64-linux-gnu-gcc
BENCH_LINK := -shared -fPIC -Wl,-Bsymbolic,--exclude-libs,ALL -l:libblosc.a -lzstd -llz4 -ldeflate -lz
RELEASE ?= 3f3de56

BENCH_DEFAULT_PARTS := real,python
BENCH_PARTS = $(or $(ONLY),$(if $(ROWS),real,$(BENCH_DEFAULT_PARTS)))
bench_runs = $(findstring $1,$(BENCH_PARTS))$(filter all,$(ONLY))
BENCH_PROGRAMS := $(BENCH)/builtin/bench.so $(BENCH)/plain.so $(if $(call bench_runs,lz4),$(BENCH)/liblz4/bench.so)
BENCH_PROGRAMS += $(if $(call bench_runs,real),$(BUILD)/zarr)
BENCH_PROGRAMS += $(if $(call bench_runs,python),wheel)
BENCH_PROGRAMS += $(if $(call bench_runs,release),$(BENCH)/release.so)
ifneq ($(wildcard /usr/lib/aarch64-linux-gnu/libblosc.a),)
BENCH_PROGRAMS += $(if $(call bench_runs,arm),$(BENCH)/builtin/arm_work $(BENCH)/count_plugin.so)
BENCH_PROGRAMS += $(if $(call bench_runs,mca),$(BENCH)/neon_loops.s)
endif

bench: $(BENCH_PROGRAMS)
	@$(PYTHON) tests/bench/run.py --only $(BENCH_PARTS) $(if $(ROWS),--rows $(ROWS)) \
	    $(if $(LAYOUTS),--layouts $(LAYOUTS)) $(if $(SWEEP),--sweep '$(SWEEP)') \
	    $(if $(THREADS),--threads $(THREADS)) $(if $(RACE_SECONDS),--seconds $(RACE_SECONDS)) \
	    $(if $(TMPFS),--tmpfs $(TMPFS)) $(if $(DISK),--disk $(DISK))

bench-datasets:
	@$(MAKE) -s bench ONLY=dataset

bench-docs: | $(filter bench,$(MAKECMDGOALS))
	$(PYTHON) tests/bench/report.py $(BENCH)/results.json docs/speed.md docs/speed.svg README.md

$(BENCH)/%/bench.so: $(BENCH_INPUTS)
	@mkdir -p $(@D)
	@$(CC) $(BENCH_FLAGS) $(BENCH_CODECS) -DZARR_USE_ZLIB -DZARR_USE_LIBDEFLATE $(BENCH_SOURCES) -o $@ $(BENCH_LINK)

$(BENCH)/release.so:
	@rm -rf $(BENCH)/release && mkdir -p $(BENCH)/release
	@git archive $(RELEASE) zarr.h tests/bench | tar -x -C $(BENCH)/release
	@cd $(BENCH)/release && $(CC) $(BENCH_FLAGS) -DZARR_USE_ZSTD tests/bench/ours.c tests/bench/kernels.c \
	    -o ../release.so $(BENCH_LINK)

$(BENCH)/plain.so: tests/bench/plain.c tests/bench/floor.c tests/bench/bench.h zarr.h
	@mkdir -p $(@D)
	@$(CC) $(BENCH_FLAGS) -shared -fPIC $(filter %.c,$^) -o $@ -lblosc -lzstd -llz4 -ldeflate

$(BENCH)/%/arm_work: tests/bench/arm_work.c $(BENCH_INPUTS)
	@mkdir -p $(@D)
	@$(BENCH_ARM_CC) $(BENCH_FLAGS) $(BENCH_CODECS) $< $(BENCH_SOURCES) -o $@ \
	    -l:libblosc.a -lzstd -llz4 -lz -l:libsnappy.so.1

$(BENCH)/count_plugin.so: tests/bench/count_plugin.c
	@mkdir -p $(@D)
	@$(CC) $(BENCH_FLAGS) -shared -fPIC $< -o $@

$(BENCH)/neon_loops.s: tests/bench/neon_loops.c zarr.h
	@mkdir -p $(@D)
	@$(BENCH_ARM_CC) $(BENCH_FLAGS) -g0 -DZARR_STATIC -S $< -o $@
