# make fuzz runs every libFuzzer target in tests/fuzz for FUZZ_SECONDS, and make fuzz-NAME one of them. Each keeps its
# inputs in build/fuzz/NAME.inputs, and leaves what it finds beside that folder; give the target such a file to repeat it.
FUZZ_TARGETS := $(filter-out harness,$(basename $(notdir $(wildcard tests/fuzz/*.c))))
FUZZ_SECONDS ?= 600
FUZZ_LEVEL := -O1
# The built-in LZ4 coder is the one under test, so liblz4 is only a reference.
FUZZ_COMPILE = clang -std=c99 $(WARNINGS) $(FUZZ_LEVEL) -gline-tables-only -I. -Iports -fsanitize=address,undefined \
    -fno-sanitize-recover=all -DZARR_USE_ZSTD -DZARR_USE_ZLIB
FUZZ_LIBS = -lzstd -lz -lm
.PHONY: fuzz fuzz-targets $(FUZZ_TARGETS:%=fuzz-%)

$(BUILD)/fuzz/library.o: zarr.h
	@mkdir -p $(@D)
	$(FUZZ_COMPILE) -fsanitize=fuzzer-no-link -DZARR_IMPLEMENTATION -x c -c $< -o $@

$(BUILD)/fuzz/harness.o: tests/fuzz/harness.c tests/fuzz/harness.h zarr.h
	@mkdir -p $(@D)
	$(FUZZ_COMPILE) -c $< -o $@

$(BUILD)/fuzz/blosc: FUZZ_LIBS += -lblosc
$(BUILD)/fuzz/lz4: FUZZ_LIBS += -llz4
$(FUZZ_TARGETS:%=$(BUILD)/fuzz/%): $(BUILD)/fuzz/%: tests/fuzz/%.c $(BUILD)/fuzz/harness.o $(BUILD)/fuzz/library.o
	$(FUZZ_COMPILE) -fsanitize=fuzzer $< $(filter %.o,$^) -o $@ $(FUZZ_LIBS)

fuzz-targets: $(FUZZ_TARGETS:%=$(BUILD)/fuzz/%)
fuzz: $(FUZZ_TARGETS:%=fuzz-%)
$(FUZZ_TARGETS:%=fuzz-%): fuzz-%: $(BUILD)/fuzz/%
	@mkdir -p $<.inputs
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=20 -print_final_stats=1 -artifact_prefix=$<- $<.inputs
