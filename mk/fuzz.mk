# make fuzz [FUZZ_SECONDS=600] keeps its inputs in build/fuzz/inputs, and what it finds beside them.
.PHONY: fuzz
FUZZ_SECONDS ?= 600

$(BUILD)/fuzz/array: tests/fuzz/array.c zarr.h
	@mkdir -p $(@D)
	clang -std=c99 $(WARNINGS) -O1 -g -I. -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
	    -DZARR_USE_ZSTD -DZARR_USE_ZLIB $< -o $@ -lzstd -lz

fuzz: $(BUILD)/fuzz/array $(BUILD)/zarr
	bash tests/fuzz/seed.sh $(BUILD)/zarr $(BUILD)/fuzz/inputs
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=20 -artifact_prefix=$(BUILD)/fuzz/ $(BUILD)/fuzz/inputs
