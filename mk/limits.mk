# make bench-limits: how time and memory grow with attributes, children, consolidated metadata and strings.
.PHONY: bench-limits
bench-limits: $(BUILD)/limits
	@$(PYTHON) tests/limits/run.py $<

$(BUILD)/limits: tests/limits/work.c $(BUILD)/plain.o
	$(COMPILE) $^ -o $@ $(LDFLAGS) -pthread
