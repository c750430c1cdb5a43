# make bench-stream  frame streams beside a bulk write. [ONLY=speed,memory,latency,arm] [TMPFS=dir] [DISK=dir]
# make stream-soak   the stream suite with 200 kills and 2000 random layouts
.PHONY: bench-stream stream-soak
STREAM := $(BUILD)/stream
STREAM_HEADERS := zarr.h ports/zarr_stream.h tests/check.h
STREAM_FLAGS = -std=c99 $(WARNINGS) $(WERROR) -D_GNU_SOURCE -I. -Iports -Itests -Itests/safety
STREAM_UNIT := $(wildcard tests/stream/unit/*.[ch] tests/safety/spy.[ch]) $(STREAM_HEADERS)

# The port, for each variant of the library.
.PRECIOUS: $(STREAM)/port-%.o
$(STREAM)/port-%.o: tests/stream/library.c $(STREAM_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(STREAM_FLAGS) $(CFLAGS) $(FLAGS.$*) -c $< -o $@

$(STREAM)/unit-%: $(STREAM_UNIT) $(STREAM)/port-%.o $(BUILD)/%.o
	$(CC) $(STREAM_FLAGS) -g1 $(FLAGS.$*) $(filter %.c %.o,$^) -o $@ $(CODEC_LIBS) -lm -pthread

$(STREAM)/pyramids-%: tests/stream/pyramids.c $(STREAM)/port-%.o $(BUILD)/%.o
	$(CC) $(STREAM_FLAGS) $(FLAGS.$*) $^ -o $@ $(LDFLAGS) $(CODEC_LIBS) -lm -pthread

$(BUILD)/cross/%/pyramids: tests/stream/pyramids.c tests/stream/library.c $(BUILD)/cross/%/zarr.o $(STREAM_HEADERS)
	$(CROSS_COMPILE) $(WERROR) -Iports $(filter %.c %.o,$^) -o $@

stream-soak:
	STREAM_KILLS=200 STREAM_LAYOUTS=2000 $(MAKE) test SUITES=stream

bench-stream: $(BUILD)/bench/streams $(BUILD)/bench/streams_arm $(BUILD)/bench/count_plugin.so
	@$(PYTHON) -B tests/bench/streams.py $(if $(ONLY),--only $(ONLY)) $(if $(TMPFS),--tmpfs $(TMPFS)) \
	    $(if $(DISK),--disk $(DISK))

$(BUILD)/bench/streams: tests/bench/streams.c $(STREAM)/port-full.o $(BUILD)/full.o
	@mkdir -p $(@D)
	@$(CC) $(STREAM_FLAGS) $(CFLAGS) $^ -o $@ $(CODEC_LIBS) -pthread

# With ZARR_STATIC, only the little that it calls of the library is compiled.
$(BUILD)/bench/streams_arm: tests/bench/streams_arm.c $(STREAM_HEADERS)
	@mkdir -p $(@D)
	@$(BENCH_ARM_CC) $(STREAM_FLAGS) $(CFLAGS) -DZARR_STATIC -DZARR_IMPLEMENTATION -static $< -o $@ -pthread
