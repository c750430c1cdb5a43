# The zarr command.
COMMAND_SOURCES := $(wildcard examples/zarr/*.c)
$(BUILD)/zarr: $(COMMAND_SOURCES) examples/zarr/command.h $(BUILD)/full.o
	$(COMPILE) -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 $(COMMAND_SOURCES) $(BUILD)/full.o -o $@ $(LDFLAGS) $(CODEC_LIBS) -lm -pthread
