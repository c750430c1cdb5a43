# The zip store's tests.
$(BUILD)/zip/sanitized.o: ports/zarr_zip.h zarr.h
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZE) -DZARR_ZIP_IMPLEMENTATION -x c -c $< -o $@

$(BUILD)/zip/store: tests/zip/store.c tests/check.h ports/zarr_conformance.h $(BUILD)/zip/sanitized.o $(BUILD)/sanitized.o
	$(COMPILE) $(SANITIZE) -D_GNU_SOURCE -Iports -Itests $(filter %.c %.o,$^) -o $@ $(CODEC_LIBS) -lm -pthread

$(BUILD)/fuzz/zip: ports/zarr_zip.h

# Too large for make test.
.PHONY: zip-large
zip-large: $(BUILD)/zarr
	$(PYTHON) -m pytest -q -p no:cacheprovider --basetemp $(BUILD)/zip/large tests/peers/large_zip.py
	rm -rf $(BUILD)/zip/large
