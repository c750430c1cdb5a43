# Programs for the suites on concurrency, crashes and faults.
# make soak  1000 kills on the disk     make bench-billion  32 processes append a billion values
.PHONY: soak bench-billion

SAFETY := $(BUILD)/safety
SAFETY_HEADERS := zarr.h tests/check.h $(wildcard tests/safety/*.h)
SAFETY_SUPPORT := zarr spy journal fixture model
SAFETY_COMPILE = $(CC) -std=c99 $(WARNINGS) -g -D_GNU_SOURCE -I. -Itests
WORKER_SOURCES := $(wildcard tests/safety/worker/*.c) tests/safety/spy.c
WORKER_HEADERS := zarr.h tests/safety/spy.h tests/safety/worker/worker.h
MINGW ?= x86_64-w64-mingw32-gcc

# sanitized_programs FOLDER FLAGS
define sanitized_programs
.SECONDARY: $(SAFETY_SUPPORT:%=$(SAFETY)/$(1)/%.o)
$(SAFETY)/$(1)/zarr.o: zarr.h
	@mkdir -p $$(@D)
	$$(SAFETY_COMPILE) $(2) -DZARR_IMPLEMENTATION $$(CODECS) -x c -c $$< -o $$@
$(SAFETY)/$(1)/%.o: tests/safety/%.c $(SAFETY_HEADERS)
	@mkdir -p $$(@D)
	$$(SAFETY_COMPILE) $(2) -c $$< -o $$@
$(SAFETY)/$(1)/%: tests/safety/%.c $(SAFETY_SUPPORT:%=$(SAFETY)/$(1)/%.o)
	$$(SAFETY_COMPILE) $(2) $$^ -o $$@ $$(CODEC_LIBS) -pthread
endef
ADDRESS_FLAGS := -Og -fsanitize=address,undefined -fno-sanitize-recover=all
$(eval $(call sanitized_programs,address,$(ADDRESS_FLAGS)))
$(eval $(call sanitized_programs,thread,-Og -fsanitize=thread))

$(SAFETY)/worker: $(WORKER_SOURCES) $(WORKER_HEADERS) $(BUILD)/full.o
	@mkdir -p $(@D)
	$(SAFETY_COMPILE) -O2 $(WORKER_SOURCES) $(BUILD)/full.o -o $@ $(CODEC_LIBS) -pthread

$(SAFETY)/worker.exe: $(WORKER_SOURCES) $(WORKER_HEADERS)
	@mkdir -p $(@D)
	$(MINGW) -std=c99 $(WARNINGS) -Werror -Og -DZARR_IMPLEMENTATION -x c -c zarr.h -o $@.o
	$(MINGW) -std=c99 $(WARNINGS) -Werror -Og -I. -municode $(WORKER_SOURCES) $@.o -o $@

# Unoptimised, since each holds the whole library.
$(SAFETY)/examples/%: examples/%.c zarr.h
	@mkdir -p $(@D)
	$(CC) -std=c99 $(WARNINGS) -Werror -I. $< -o $@ -pthread

soak: $(SAFETY)/address/mixed
	TMPDIR=$(SAFETY) $< kills 1000

bench-billion: $(SAFETY)/worker
	$(PYTHON) tests/safety/billion.py $(SAFETY)
