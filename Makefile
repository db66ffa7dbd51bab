# Needs Python 3.10 or later and a C++20 compiler. Everything else goes into .venv and build/.
PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)
python := $(VENV)/bin/python
# In one lasting folder, so that a second build compiles only what changed.
install := $(python) -m pip install --quiet --no-build-isolation -Cbuild-dir=build/wheel

.PHONY: demo check test bench manual install clean

demo: install
	$(python) -m widrow demo

check: $(VENV)/ready
	$(install) ".[test,lint]"
	VENV=$(abspath $(VENV)) .ci/steps/lint
	$(python) -m pytest

test: $(VENV)/ready
	@echo "Building widrow and its tests; the first time takes some minutes."
	$(install) -Ccmake.define.WIDROW_TESTS=ON ".[test]"
	$(VENV)/bin/ctest --test-dir build/wheel --output-on-failure --parallel 2
	$(python) -m pytest

bench: $(VENV)/ready
	$(install) -Ccmake.define.WIDROW_TESTS=OFF ".[bench]"
	$(python) -m benchmarks $(ARGS)

manual: $(VENV)/ready
	$(install) ".[manual]"
	VENV=$(abspath $(VENV)) .ci/steps/manual
	@echo "Open build/manual/README.html"

install: $(VENV)/ready
	@echo "Building widrow; the first time takes some minutes."
	$(install) -Ccmake.define.WIDROW_TESTS=OFF .

clean:
	rm -rf build $(VENV)

$(VENV)/ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(python) -m pip install --quiet "pip>=23.1" cmake ninja tomli
	$(python) -c 'import tomli; print(*tomli.load(open("$<", "rb"))["build-system"]["requires"], sep="\n")' > $@.txt
	$(python) -m pip install --quiet --requirement $@.txt
	touch $@
