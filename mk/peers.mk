# What the suites set against other implementations.
$(BUILD)/libzarr.so: $(BUILD)/full.o
	$(CC) -shared $< -o $@ $(CODEC_LIBS) -pthread

$(BUILD)/blosc-frames/%: tests/peers/blosc_frames.c tests/check.h $(BUILD)/%.o
	@mkdir -p $(@D)
	$(COMPILE) -Itests $(SANITIZE) -O1 $(filter %.c %.o,$^) -o $@ -lblosc $(CODEC_LIBS) -pthread
