# The tests that run on other CPUs, in $(BUILD)/cross/MACHINE. "host" is whatever CC builds for.
POWERPC_CLANG := clang --target=powerpc-linux-gnu -fuse-ld=lld -Qunused-arguments
CROSS_CC.arm := arm-linux-gnueabihf-gcc -mfpu=neon -static -pthread
CROSS_CC.powerpc = $(or $(shell command -v powerpc-linux-gnu-gcc),$(POWERPC_CLANG)) -static -pthread
CROSS_CC.riscv64 := riscv64-linux-gnu-gcc -static -pthread
CROSS_CC.wasi := clang --target=wasm32-wasi --sysroot=/usr -DZARR_NO_OS
CROSS_LINK.wasi := -Wl,-z,stack-size=8388608
CROSS_COMPILE = $(CROSS_CC.$*) -std=c99 $(WARNINGS) -O1 -I. -Itests

.PRECIOUS: $(BUILD)/cross/%/zarr.o
$(BUILD)/cross/%/zarr.o: zarr.h
	@mkdir -p $(@D)
	$(CROSS_COMPILE) $(WERROR) -DZARR_IMPLEMENTATION -x c -c $< -o $@

$(BUILD)/cross/%/unit: $(wildcard tests/unit/*.[ch]) tests/check.h $(BUILD)/cross/%/zarr.o
	$(CROSS_COMPILE) -Og $(filter %.c %.o,$^) -o $@ $(CROSS_LINK.$*) -lm

$(BUILD)/cross/%/exchange: tests/cross/exchange.c $(BUILD)/cross/%/zarr.o tests/cross/stdio_store.h tests/check.h
	$(CROSS_COMPILE) $(filter %.c %.o,$^) -o $@ $(CROSS_LINK.$*)

$(BUILD)/cross/host/exchange: tests/cross/exchange.c $(BUILD)/full.o tests/check.h
$(BUILD)/cross/append: tests/cross/append.c $(BUILD)/full.o
$(BUILD)/cross/host/exchange $(BUILD)/cross/append:
	@mkdir -p $(@D)
	$(COMPILE) -D_GNU_SOURCE -Itests $(filter %.c %.o,$^) -o $@ $(LDFLAGS) $(CODEC_LIBS) -pthread
