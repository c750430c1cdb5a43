# make pins  adds the public names that are new to tests/compat; docs/developing.md has the rules.
.PHONY: pins
pins: zarr.h
	python3 tests/compat/pins.py add

$(BUILD)/compat/%: tests/compat/%.c tests/check.h $(wildcard ports/*.h) $(BUILD)/sanitized.o
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZE) -Werror -D_GNU_SOURCE -Itests -Iports $(filter %.c %.o,$^) -o $@ $(CODEC_LIBS) \
	    $(if $(filter ports,$(@F)),$(REMOTE_LIBS)) $(if $(filter codecs,$(@F)),-lbz2 -llzma -lzfp) -lm -pthread
$(BUILD)/compat/%: tests/compat/%.cpp tests/check.h ports/zarr.hpp $(BUILD)/sanitized.o
	@mkdir -p $(@D)
	$(CXX) -std=c++11 $(WARNINGS) $(SANITIZE) -Werror -I. -Itests -Iports $(filter %.cpp %.o,$^) -o $@ $(CODEC_LIBS) -pthread
