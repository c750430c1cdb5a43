# make firmware       builds the examples for the micro:bit and a Cortex-M4 board, and runs them under QEMU
# make wear           prints the bytes that littlefs and FatFs write for each byte logged
# make build/littlefs-extract  builds the tool that copies the files out of a flash dump
# make firmware-soak  runs the memory, firmware, cross and aarch64 suites at length, with a million appends
.PHONY: firmware wear firmware-soak
LITTLEFS_DIR ?= $(DEPS)/littlefs
FATFS_DIR ?= $(DEPS)/fatfs
FREERTOS_DIR ?= $(DEPS)/freertos
export LITTLEFS_DIR FATFS_DIR FREERTOS_DIR

FW := $(BUILD)/firmware
FW_HEADERS := zarr.h $(wildcard ports/zarr_*.h tests/check.h tests/firmware/*.h)
FW_FLAGS := -I. -Iports -Itests -Itests/firmware -isystem $(LITTLEFS_DIR) -isystem $(FATFS_DIR)
LITTLEFS_QUIET := -DLFS_NO_DEBUG -DLFS_NO_WARN -DLFS_NO_ERROR

firmware: $(FW)/logger.elf $(FW)/calibration.elf $(FW)/station.elf
	arm-none-eabi-size $^
	bash tests/firmware/qemu.sh microbit $(FW)/logger.elf
	bash tests/firmware/qemu.sh microbit $(FW)/calibration.elf
	bash tests/firmware/qemu.sh mps2-an386 $(FW)/station.elf

wear: $(FW)/littlefs/wear $(FW)/fatfs/wear $(FW)/exfat/wear
	@for program in $^; do echo $$program; $$program || exit; done

firmware-soak:
	MEMORY_LAYOUTS=20000 MEMORY_APPENDS=1000000 POWER_CUT_APPENDS=28 MODEL_ARRAYS=300 \
		$(MAKE) test SUITES="memory firmware cross aarch64"

# On Cortex-M. picolibc brings the start-up code and the linker script.
BOARD_CC = arm-none-eabi-gcc -std=c99 -Os -g -mthumb -ffunction-sections -fdata-sections --specs=picolibc.specs \
	-DZARR_NO_OS -DLFS_NO_MALLOC $(LITTLEFS_QUIET) $(FW_FLAGS)
BOARD_LINK := --oslib=semihost --crt0=semihost -DPICOLIBC_INTEGER_PRINTF_SCANF \
	-Wl,--gc-sections,--defsym=__flash=0,--defsym=__ram=0x20000000,--defsym=__stack_size=4096
MICROBIT = $(BOARD_CC) $(WARNINGS) -mcpu=cortex-m0 -DZARR_TINY -DZARR_NO_V2 $(BOARD_LINK) \
	-Wl,--defsym=__flash_size=128K,--defsym=__ram_size=16K
FW_PROBE = $(if $(findstring probed,$@),tests/firmware/probe.c -Wl$(FW_COMMA)--wrap=main)
FW_COMMA := ,

# Cortex-M0 code runs on the M3 too.
$(FW)/littlefs-m0.o: $(LITTLEFS_DIR)/lfs.c $(LITTLEFS_DIR)/lfs_util.c
	@mkdir -p $(@D)
	$(BOARD_CC) -mcpu=cortex-m0 -DLFS_NO_ASSERT -w -include $< -c $(LITTLEFS_DIR)/lfs_util.c -o $@

$(FW)/logger.elf $(FW)/logger-probed.elf: examples/firmware/logger.c examples/firmware/microbit.c \
		$(FW)/littlefs-m0.o tests/firmware/probe.c $(FW_HEADERS)
	$(MICROBIT) -DZARR_NO_SHARDS examples/firmware/library.c $(wordlist 1,3,$^) $(FW_PROBE) -o $@

LEAST := -DZARR_TINY -DZARR_NO_V2 -DZARR_NO_SHARDS
$(FW)/station.elf $(FW)/station-probed.elf: examples/firmware/station.c examples/firmware/mps2.c \
		$(FW)/littlefs-m0.o tests/firmware/probe.c $(FW_HEADERS)
	$(BOARD_CC) $(WARNINGS) -mcpu=cortex-m4 $(LEAST) $(BOARD_LINK) -Wl,--defsym=__flash_size=128K,--defsym=__ram_size=24K \
		examples/firmware/library.c $(wordlist 1,3,$^) $(FW_PROBE) -o $@

$(FW)/calibration_rom.c: examples/firmware/calibration.py ports/zarr_rom_table.py
	$(PYTHON) $< $(FW)/calibration.zarr
	$(PYTHON) ports/zarr_rom_table.py $(FW)/calibration.zarr calibration > $@

$(FW)/calibration.elf $(FW)/calibration-probed.elf: examples/firmware/calibration.c $(FW)/calibration_rom.c \
		tests/firmware/probe.c $(FW_HEADERS)
	$(MICROBIT) -DZARR_NO_WRITE examples/firmware/library.c $(wordlist 1,2,$^) $(FW_PROBE) -o $@

$(FW)/core-m0.o: zarr.h
	@mkdir -p $(@D)
	$(BOARD_CC) $(WARNINGS) -mcpu=cortex-m0 -DZARR_IMPLEMENTATION -x c -c $< -o $@

FREERTOS_PORT := $(FREERTOS_DIR)/portable/GCC/ARM_CM3
FREERTOS_CC = $(BOARD_CC) -mcpu=cortex-m3 -Itests/firmware/freertos -isystem $(FREERTOS_DIR)/include \
	-isystem $(FREERTOS_PORT)

FREERTOS_OBJECTS := $(addprefix $(FW)/freertos/,tasks.o list.o queue.o portable/GCC/ARM_CM3/port.o)
$(FW)/freertos/%.o: $(FREERTOS_DIR)/%.c tests/firmware/freertos/FreeRTOSConfig.h
	@mkdir -p $(@D)
	$(FREERTOS_CC) -w -c $< -o $@

$(FW)/tasks_test.elf: tests/firmware/freertos/tasks_test.c tests/firmware/littlefs.c \
		$(FW)/core-m0.o $(FW)/littlefs-m0.o $(FREERTOS_OBJECTS) $(FW_HEADERS)
	$(FREERTOS_CC) $(WARNINGS) $(BOARD_LINK) -Wl,--defsym=__flash_size=4M,--defsym=__ram_size=4M \
		$(filter %.c %.o,$^) -o $@

# On the host, with the core built as for a board.
FW_HOST_CC = $(CC) -std=c99 -g -D_GNU_SOURCE $(LITTLEFS_QUIET) -isystem $(@D)/source $(FW_FLAGS)

$(FW)/core.o: zarr.h
	@mkdir -p $(@D)
	$(FW_HOST_CC) $(WARNINGS) -Os -DZARR_NO_OS -DZARR_IMPLEMENTATION -x c -c $< -o $@

$(FW)/littlefs/library.o: $(LITTLEFS_DIR)/lfs.c $(LITTLEFS_DIR)/lfs_util.c
$(FW)/fatfs/library.o: $(FATFS_DIR)/ff.c $(FATFS_DIR)/ffunicode.c
$(FW)/littlefs/library.o $(FW)/fatfs/library.o:
	@mkdir -p $(@D)
	$(FW_HOST_CC) -O1 -w -r $^ -o $@

# Copies of FatFs with other options, and with the names that two SDKs give to things.
FATFS_EDIT.exfat := s/(define FF_FS_EXFAT\s+)0/\11/
FATFS_EDIT.stm32cube := s/(define FF_FS_LOCK\s+)0/\12/; s/\bFF_DEFINED\b/_FATFS/; s/80286/68300/; s/\bFF_/_/g
FATFS_EDIT.esp-idf := s/(define FF_LFN_UNICODE\s+)2/\10/; s/\bDIR\b/FF_DIR/g; s/^.define FF_MIN_SS.*/&\n\x23define FF_SS_SDCARD 512/
FATFS_COPIES := exfat stm32cube esp-idf
$(FATFS_COPIES:%=$(FW)/%/library.o): $(FW)/%/library.o: $(FATFS_DIR)/ff.c
	@mkdir -p $(@D)/source
	for file in ff.c ff.h ffconf.h ffunicode.c; do sed -E '$(FATFS_EDIT.$*)' $(FATFS_DIR)/$$file > $(@D)/source/$$file; done
	$(FW_HOST_CC) -O0 -w -r $(@D)/source/*.c -o $@

ON_MEDIUM = tests/firmware/log.c tests/firmware/$$(if $$(filter $$*,$(FATFS_COPIES)),fatfs,$$*).c \
	$(FW)/%/library.o $(FW)/core.o $(FW_HEADERS)
$(FW)/%/medium_test: tests/firmware/medium_test.c $(ON_MEDIUM)
	$(FW_HOST_CC) $(WARNINGS) $(SANITIZE) $(filter %.c %.o,$^) -o $@
$(FW)/%/power_cuts: tests/firmware/power_cuts.c $(ON_MEDIUM)
	$(FW_HOST_CC) $(WARNINGS) -O1 $(filter %.c %.o,$^) -o $@
$(FW)/core-least.o: zarr.h
	@mkdir -p $(@D)
	$(FW_HOST_CC) $(WARNINGS) -Os -DZARR_NO_OS $(LEAST) -DZARR_IMPLEMENTATION -x c -c $< -o $@
$(FW)/%/dataset_cuts: tests/firmware/power_cuts.c tests/firmware/dataset_log.c tests/firmware/%.c $(FW)/%/library.o \
		$(FW)/core-least.o $(FW_HEADERS)
	$(FW_HOST_CC) $(WARNINGS) -O1 -DLOG_POOL_BYTES=16384 $(filter %.c %.o,$^) -o $@
$(FW)/%/wear: tests/firmware/wear.c $(ON_MEDIUM)
	$(FW_HOST_CC) $(WARNINGS) -O1 $(filter %.c %.o,$^) -o $@

$(BUILD)/littlefs-extract: examples/littlefs/extract.c $(LITTLEFS_DIR)/lfs.c $(LITTLEFS_DIR)/lfs_util.c
	@mkdir -p $(@D)
	$(CC) -O1 -I$(LITTLEFS_DIR) $(LITTLEFS_QUIET) -DLFS_READONLY -DLFS_NO_ASSERT -DLFS_NAME_MAX=1022 $^ -o $@

$(FW)/conformance_test: tests/firmware/conformance_test.c $(FW)/calibration_rom.c $(BUILD)/full.o $(FW_HEADERS)
	$(FW_HOST_CC) $(WARNINGS) $(SANITIZE) $(filter %.c %.o,$^) -o $@ $(CODEC_LIBS) -pthread

$(FW)/memory_test-small: tests/firmware/memory_test.c $(FW)/core.o $(FW_HEADERS)
	$(FW_HOST_CC) $(WARNINGS) -O1 -DZARR_NO_OS $(filter %.c %.o,$^) -o $@
$(FW)/memory_test-tiny: tests/firmware/memory_test.c $(FW_HEADERS)
	@mkdir -p $(@D)
	$(FW_HOST_CC) $(WARNINGS) -Os -DZARR_NO_OS -DZARR_TINY -DZARR_IMPLEMENTATION $< -o $@
$(FW)/memory_test-full: tests/firmware/memory_test.c $(BUILD)/full.o $(FW_HEADERS)
	@mkdir -p $(@D)
	$(FW_HOST_CC) $(WARNINGS) -O1 $(CODECS) $(filter %.c %.o,$^) -o $@ $(CODEC_LIBS) -pthread
