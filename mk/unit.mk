# The unit tests: $(BUILD)/unit/VARIANT runs them on that variant of the library.
# Variants that look the same to a program share the tests' objects.
UNIT_SOURCES := $(wildcard tests/unit/*.c)
UNIT_HEADERS := $(wildcard tests/unit/*.h) tests/check.h zarr.h
UNIT_OBJECTS_OF.tiny := plain
UNIT_OBJECTS_OF.sanitized := sanitized-builtin
unit_objects = $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit/$(or $(UNIT_OBJECTS_OF.$1),$1).objects/%.o)

# unit_rules VARIANT
define unit_rules
$(BUILD)/unit/$1.objects/%.o: tests/unit/%.c $(UNIT_HEADERS)
	@mkdir -p $$(@D)
	$$(COMPILE) -Itests -Og -g1 $$(FLAGS.$1) -c $$< -o $$@
$(BUILD)/unit/$1: $(call unit_objects,$1) $(BUILD)/$1.o
	$$(COMPILE) $$(FLAGS.$1) $$^ -o $$@ $$(LDFLAGS) $$(if $$(findstring ZARR_USE_,$$(FLAGS.$1)),$$(CODEC_LIBS)) -lm -pthread
endef
$(foreach variant,$(VARIANTS),$(eval $(call unit_rules,$(variant))))
$(BUILD)/unit/tiny: tests/tiny.c
