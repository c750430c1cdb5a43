# make lint-deep gives the analyser as many steps in each function as it takes by default, which is several times slower.
.PHONY: test quick lint lint-c lint-format lint-python lint-shell lint-workflow lint-deep format compile-time

# SUITES="unit corpus" runs only those.
test: zarr.h
	@CC="$(CC)" bash tests/run.sh $(SUITES)

# On one lightly optimised build, in a folder of its own.
quick: zarr.h
	@$(MAKE) -s -j2 BUILD=$(BUILD)/quick CFLAGS=-O1 $(addprefix $(BUILD)/quick/,libzarr.so unit/full)
	@BUILD=$(BUILD)/quick CC="$(CC)" SUITE_FOLDER=tests/quick bash tests/run.sh

C_FILES = $(shell find src ports examples tests -name '*.[ch]' -o -name '*.inc' -o -name '*.[ch]pp')
RUFF = $(PYTHON) -m ruff
MYPY ?= $(firstword $(wildcard $(DEPS)/mypy/bin/mypy) mypy)
ACTIONLINT ?= $(firstword $(wildcard $(DEPS)/actionlint/bin/actionlint) actionlint)

lint: lint-format lint-python lint-shell lint-workflow lint-c
lint-format:
	@echo clang-format && clang-format --dry-run --Werror $(C_FILES)
lint-python:
	$(RUFF) check --no-cache --quiet .
	$(RUFF) format --no-cache --quiet --check .
	$(MYPY) --cache-dir $(BUILD)/mypy --python-executable $(PYTHON)
lint-shell:
	@echo shellcheck && shellcheck -x .ci/run $(shell find tools tests ports examples -name '*.sh')
lint-workflow:
	$(ACTIONLINT) .github/workflows/*.yml
lint-c: zarr.h
	bash tools/tidy.sh
lint-deep: zarr.h
	TIDY_STEPS=225000 bash tools/tidy.sh

format:
	@clang-format -i $(C_FILES)
	$(RUFF) format --no-cache --quiet .

compile-time: zarr.h
	@CC="$(CC)" bash tools/compile-time.sh
