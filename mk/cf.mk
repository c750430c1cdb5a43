# The CF port, for the tests that set it against xarray.
$(BUILD)/libzarr-cf.so: ports/zarr_cf.h $(BUILD)/full.o
	$(COMPILE) $(WERROR) -fsanitize=undefined -fno-sanitize-recover=all -fPIC -shared -DZARR_CF_IMPLEMENTATION \
	    -x c $< -x none $(BUILD)/full.o -o $@ $(CODEC_LIBS) -pthread
