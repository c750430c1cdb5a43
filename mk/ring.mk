# make ring-wear   prints its wear, and file systems'        make ring-size   its code, RAM and stack on a Cortex-M4
# make ring-soak   a million power cuts for each of three program units, or RING_CUTS; in both builds of the ring
#                  then 50,000 devices with sectors that cannot be erased, and 20,000 with runs of weak writes
.PHONY: ring-wear ring-size ring-soak
RING := $(BUILD)/ring
RING_CUTS ?= 1000000
RING_HEADERS := zarr.h ports/zarr_ring.h tests/check.h $(wildcard tests/ring/*.h)
RING_CC = $(CC) -std=c99 $(WARNINGS) $(WERROR) -g1 -D_GNU_SOURCE -I. -Iports -Itests
RING_LOG := -O2 -DZARR_RING_NO_DATASETS -DZARR_RING_WITH_BLOSC
RING_FLAGS.log := $(RING_LOG)
RING_FLAGS.tiny := $(RING_LOG) -DZARR_TINY
RING_FLAGS.unchecked := $(RING_LOG) -O1 -DZARRI_RING_CHECKS=0
RING_FLAGS.sanitized := $(SANITIZE) -Og

$(RING)/library-%.o: tests/ring/library.c $(RING_HEADERS)
	@mkdir -p $(@D)
	$(RING_CC) $(RING_FLAGS.$*) -c $< -o $@
$(RING)/%.o: tests/ring/%.c $(RING_HEADERS)
	@mkdir -p $(@D)
	$(RING_CC) -O2 -c $< -o $@
.PRECIOUS: $(RING)/library-%.o $(RING)/%.o

$(RING)/cuts-%: $(RING)/cuts.o $(RING)/nor.o $(RING)/library-%.o $(BUILD)/plain.o
	$(CC) $^ -o $@ -lm -pthread
$(RING)/wear: $(RING)/wear.o $(RING)/nor.o $(RING)/library-log.o $(BUILD)/plain.o
	$(CC) $^ -o $@ -lm -pthread
$(RING)/unit: $(wildcard tests/ring/unit/*.[ch]) tests/ring/nor.c $(RING)/library-sanitized.o $(BUILD)/sanitized.o
	$(RING_CC) $(SANITIZE) -Itests/ring $(filter %.c %.o,$^) -o $@ -Wl,--wrap=pwrite64,--wrap=fdatasync \
	    $(CODEC_LIBS) -lm -pthread
$(RING)/portable-%: tests/ring/portable.c $(RING_HEADERS)
	@mkdir -p $(@D)
	$(or $(CROSS_CC.$*),$(CC)) -std=c99 $(WARNINGS) -O1 -I. -Iports $< -o $@

# 936,001 samples of a seismometer, from ObsPy's test data.
$(RING)/seismometer.i32:
	@mkdir -p $(@D)
	$(PYTHON) -c 'import sys, numpy; numpy.loadtxt(sys.argv[1]).astype("i4").tofile(sys.argv[2])' \
	    $(DEPS)/seismometer/lib/python3*/site-packages/obspy/signal/tests/data/BW.KW1._.EHZ.D.2011.090_downsampled.asc.gz $@

$(RING)/%-wear: tests/ring/file_system_wear.c $(ON_MEDIUM) $(RING_HEADERS)
	@mkdir -p $(@D)
	$(FW_HOST_CC) $(WARNINGS) -O1 $(filter %.c %.o,$^) -o $@

$(RING)/%-drain: tests/ring/card_drain.c tests/ring/nor.c tests/ring/library.c $(ON_MEDIUM) $(RING_HEADERS)
	@mkdir -p $(@D)
	$(FW_HOST_CC) $(WARNINGS) -DZARR_NO_OS $(filter %.c %.o,$^) -o $@

ring-wear: $(RING)/wear $(RING)/seismometer.i32 $(RING)/littlefs-wear $(RING)/fatfs-wear
	$(wordlist 1,2,$^)
	$(RING)/littlefs-wear
	$(RING)/fatfs-wear
ring-soak: $(RING)/cuts-log $(RING)/cuts-tiny
	$(RING)/cuts-log soak $(RING_CUTS)
	$(RING)/cuts-tiny soak $(RING_CUTS)
	$(RING)/cuts-log stuck 50000
	$(RING)/cuts-tiny weak 20000
ring-size: ports/zarr_ring.h zarr.h
	@bash tests/ring/size.sh

# The example, on the micro:bit.
$(RING)/station.elf: examples/ring/station.c examples/ring/microbit.c examples/ring/board.h $(RING_HEADERS)
	@mkdir -p $(@D)
	$(MICROBIT) -DZARR_RING_NO_DATASETS $(filter %.c,$^) -o $@
$(BUILD)/fuzz/ring: ports/zarr_ring.h
