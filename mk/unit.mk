# The unit tests, on each build of the library that the suites run.
UNIT_SOURCES := $(wildcard tests/unit/*.c)
UNIT_INPUTS := $(UNIT_SOURCES) tests/unit/unit.h tests/check.h
$(BUILD)/unit/%: $(UNIT_INPUTS) $(BUILD)/%.o
	@mkdir -p $(@D)
	$(COMPILE) -Itests -Og -g1 $(FLAGS.$*) $(filter %.c %.o,$^) -o $@ $(LDFLAGS) \
	    $(if $(findstring ZARR_USE_,$(FLAGS.$*)),$(CODEC_LIBS)) -lm -pthread
