# The tests of ports/zarr.hpp.
CPP_TESTS := $(BUILD)/cpp
CPP_HEADERS := zarr.h ports/zarr.hpp tests/check.h tests/cpp/expect.hpp
CPP_COMPILE = $(CXX) $(WARNINGS) -Werror -I. -Iports -Itests
CPP_LIBRARY := $(BUILD)/zip/sanitized.o $(BUILD)/sanitized.o
CPP_FLAGS.bare := -std=c++11 -fno-exceptions -fno-rtti
CPP_FLAGS.full := -std=c++20

$(CPP_TESTS)/unit-%.o: tests/cpp/unit.cpp $(CPP_HEADERS)
	@mkdir -p $(@D)
	$(CPP_COMPILE) $(SANITIZE) $(CPP_FLAGS.$*) -c $< -o $@
$(CPP_TESTS)/throwing.o: tests/cpp/throwing.cpp $(CPP_HEADERS)
	@mkdir -p $(@D)
	$(CPP_COMPILE) $(SANITIZE) $(CPP_FLAGS.full) -c $< -o $@
.PRECIOUS: $(CPP_TESTS)/unit-%.o

# The linker keeps the first copy of an inline function. So in unit-bare, code that throws runs on those built without.
$(CPP_TESTS)/unit-bare $(CPP_TESTS)/unit-full: %: %.o $(CPP_TESTS)/throwing.o $(CPP_LIBRARY)
	$(CXX) $(SANITIZE) $^ -o $@ $(CODEC_LIBS) -pthread

$(CPP_TESTS)/firmware: tests/cpp/firmware.cpp $(CPP_HEADERS)
	@mkdir -p $(@D)
	$(CPP_COMPILE) $(CPP_FLAGS.bare) -DZARR_IMPLEMENTATION -DZARR_TINY -DZARR_NO_OS -DZARR_NO_SIMD $< -o $@
