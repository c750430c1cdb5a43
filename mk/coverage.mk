# make coverage: the library's branches that the C tests take, file by file. It fails below 90%, and needs GCC and gcovr.
# The build has zstd, zlib and the built-in LZ4. build/coverage/index.html shows each line.
.PHONY: coverage
COVERAGE := $(BUILD)/coverage
COVERAGE_COMPILE = gcc -std=c99 -O0 -I. -Itests -DZARR_USE_ZSTD -DZARR_USE_ZLIB
COVERAGE_LIBS := --coverage -lzstd -lz -lm -pthread
COVERAGE_SAFETY := failures refusals interleavings locks streaming images power_cuts

# Included from src/ rather than joined, so that the report names those files.
$(COVERAGE)/library.o: zarr.h
	@mkdir -p $(@D)
	printf '#include "%s"\n' $(wildcard src/*/*.c) > $(@:.o=.c)
	$(COVERAGE_COMPILE) --coverage -fprofile-update=atomic -c $(@:.o=.c) -o $@

$(COVERAGE)/unit: $(wildcard tests/unit/*.[ch]) tests/check.h $(COVERAGE)/library.o
	$(COVERAGE_COMPILE) $(filter %.c %.o,$^) -o $@ $(COVERAGE_LIBS)

$(COVERAGE)/blosc_frames: tests/peers/blosc_frames.c $(COVERAGE)/library.o
	$(COVERAGE_COMPILE) $^ -o $@ -lblosc $(COVERAGE_LIBS)

$(COVERAGE_SAFETY:%=$(COVERAGE)/%): $(COVERAGE)/%: tests/safety/%.c $(wildcard tests/safety/*.[ch]) $(COVERAGE)/library.o
	$(COVERAGE_COMPILE) -D_GNU_SOURCE $< $(SAFETY_SUPPORT:%=tests/safety/%.c) $(COVERAGE)/library.o -o $@ $(COVERAGE_LIBS)

$(COVERAGE)/memory: tests/firmware/memory_test.c $(COVERAGE)/library.o
	$(COVERAGE_COMPILE) -Iports $^ -o $@ $(COVERAGE_LIBS)

coverage: $(addprefix $(COVERAGE)/,unit memory blosc_frames $(COVERAGE_SAFETY))
	rm -rf $(COVERAGE)/*.gcda $(COVERAGE)/scratch
	$(COVERAGE)/unit $(COVERAGE)/scratch
	$(COVERAGE)/memory $(COVERAGE)/scratch 300 100
	bash -c '. tests/safety/scratch.sh; for program; do $(COVERAGE)/$$program; done' - blosc_frames $(COVERAGE_SAFETY)
	gcovr --root . --filter src/ --branches --print-summary --fail-under-branch 90 \
	    --html-details $(COVERAGE)/index.html --txt - $(COVERAGE)
