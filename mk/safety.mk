# Programs for the suites on concurrency, crashes and faults.
# make soak  1000 kills on the disk     make bench-billion  32 processes append a billion values
# make dataset-soak  the tests of datasets at their full sizes, in TMPDIR; DATASET_S3_BATCHES= shortens one
.PHONY: soak dataset-soak bench-billion

SAFETY := $(BUILD)/safety
SAFETY_HEADERS := zarr.h tests/check.h $(wildcard tests/safety/*.h)
SAFETY_SUPPORT := spy journal fixture model
SAFETY_COMPILE = $(CC) -std=c99 $(WARNINGS) -g -D_GNU_SOURCE -I. -Itests
WORKER_SOURCES := $(wildcard tests/safety/worker/*.c) tests/safety/spy.c
WORKER_HEADERS := zarr.h tests/safety/spy.h tests/safety/worker/worker.h
MINGW ?= x86_64-w64-mingw32-gcc

# sanitized_programs FOLDER FLAGS LIBRARY
define sanitized_programs
.SECONDARY: $(SAFETY_SUPPORT:%=$(SAFETY)/$(1)/%.o)
$(SAFETY)/$(1)/%.o: tests/safety/%.c $(SAFETY_HEADERS)
	@mkdir -p $$(@D)
	$$(SAFETY_COMPILE) $(2) -c $$< -o $$@
$(SAFETY)/$(1)/%: tests/safety/%.c $(SAFETY_SUPPORT:%=$(SAFETY)/$(1)/%.o) $(BUILD)/$(3).o
	$$(SAFETY_COMPILE) $(2) $$^ -o $$@ $$(CODEC_LIBS) -pthread
endef
$(eval $(call sanitized_programs,address,$(SANITIZE) -Og,sanitized))
$(eval $(call sanitized_programs,thread,-Og -fsanitize=thread,tsan))

$(SAFETY)/tiny/%: $(SAFETY)/address/%.o $(SAFETY_SUPPORT:%=$(SAFETY)/address/%.o) tests/tiny.c $(BUILD)/tiny.o
	@mkdir -p $(@D)
	$(SAFETY_COMPILE) $(SANITIZE) $^ -o $@ -pthread

$(SAFETY)/worker: $(WORKER_SOURCES) $(WORKER_HEADERS) $(BUILD)/full.o
	@mkdir -p $(@D)
	$(SAFETY_COMPILE) -O1 $(WORKER_SOURCES) $(BUILD)/full.o -o $@ $(CODEC_LIBS) -pthread

$(SAFETY)/worker.exe: $(WORKER_SOURCES) $(WORKER_HEADERS)
	@mkdir -p $(@D)
	$(MINGW) -std=c99 $(WARNINGS) -Werror -Og -DZARR_IMPLEMENTATION -x c -c zarr.h -o $@.o
	$(MINGW) -std=c99 $(WARNINGS) -Werror -Og -I. -municode $(WORKER_SOURCES) $@.o -o $@

$(SAFETY)/windows_files.exe: tests/safety/windows_files.c tests/check.h $(SAFETY)/worker.exe
	$(MINGW) -std=c99 $(WARNINGS) -Werror -Og -I. -Itests $< $(SAFETY)/worker.exe.o -o $@

$(SAFETY)/examples/%: $(BUILD)/examples/%
	@mkdir -p $(@D)
	cp $< $@

soak: $(SAFETY)/address/mixed
	TMPDIR=$(SAFETY) $< kills 1000

DATASET_TESTS := tests/safety/test_datasets.py tests/remote/test_dataset_writers.py tests/firmware/test_dataset_cuts.py
dataset-soak: $(SAFETY)/worker $(addprefix $(BUILD)/,zarr remote/worker littlefs-extract firmware/station-probed.elf \
		firmware/littlefs/dataset_cuts firmware/fatfs/dataset_cuts)
	for tests in $(DATASET_TESTS); do DATASETS_IN_FULL=1 $(PYTHON) -B -m pytest -qs -p no:cacheprovider $$tests || exit; done

bench-billion: $(SAFETY)/worker
	$(PYTHON) tests/safety/billion.py $(SAFETY)
