# make wheel  builds the Python package zarrh into $(BUILD)/python, and unpacks it in $(BUILD)/python/site.
# make python-soak  runs its scenarios with a billion values, and 5000 random arrays beside NumPy.
.PHONY: wheel python-soak
wheel: $(BUILD)/python/site/zarrh/__init__.py

# By way of the source archive, as an installer would, so that a file that it lacks is noticed.
$(BUILD)/python/site/zarrh/__init__.py: pyproject.toml setup.py MANIFEST.in zarr.h \
    $(wildcard ports/*.h ports/python/native/* ports/python/zarrh/*.py*)
	rm -rf $(BUILD)/python
	$(PYTHON) -c 'from setuptools import build_meta; build_meta.build_sdist("$(BUILD)/python")' >/dev/null
	env -u CFLAGS $(PYTHON) -m pip wheel -q --no-index --no-deps --no-build-isolation --no-cache-dir \
	    -w $(BUILD)/python $(BUILD)/python/zarrh-*.tar.gz
	$(PYTHON) -m pip install -q --no-index --no-deps --root-user-action ignore --target $(BUILD)/python/site \
	    $(BUILD)/python/zarrh-*.whl
	touch $@

python-soak:
	FROM_GIT= BILLION=1 SEEDS=5000 $(MAKE) test SUITES=python
