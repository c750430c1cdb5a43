# The unit tests, in each build that the suites run.
UNIT_SOURCES := $(wildcard tests/unit/*.c)
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all

$(BUILD)/unit/full $(BUILD)/unit/sanitized-full: UNIT_FLAGS += $(CODECS) $(CODEC_LIBS)
$(BUILD)/unit/sanitized $(BUILD)/unit/sanitized-full: UNIT_FLAGS += $(SANITIZE)
$(BUILD)/unit/small: UNIT_FLAGS += -Os -DZARR_NO_SIMD
$(BUILD)/unit/%: $(UNIT_SOURCES) tests/unit/unit.h tests/check.h zarr.h
	@mkdir -p $(@D)
	$(COMPILE) -Itests $(UNIT_SOURCES) -o $@ $(UNIT_FLAGS) $(LDFLAGS) -lm -pthread

$(BUILD)/libzarr.so: zarr.h
	$(COMPILE) -DZARR_IMPLEMENTATION $(CODECS) -fPIC -shared -x c $< -o $@ $(CODEC_LIBS) -pthread

$(BUILD)/blosc-frames $(BUILD)/blosc-frames-liblz4: tests/peers/blosc_frames.c tests/check.h zarr.h
	$(COMPILE) -Itests $(SANITIZE) -DZARR_USE_ZSTD -DZARR_USE_ZLIB $(if $(findstring liblz4,$(@F)),-DZARR_USE_LZ4) $< -o $@ -lblosc $(CODEC_LIBS) -pthread
