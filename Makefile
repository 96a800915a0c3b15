# The front door to the CMake build. docs/development.md describes the targets.

BUILD_PACKAGES := g++ cmake ninja-build pkg-config catch2 libboost-graph-dev libcli11-dev libdlpack-dev \
  libfmt-dev libhwy-dev libopenblas-dev libprotozero-dev libtbb-dev libz3-dev libzip-dev nlohmann-json3-dev
PYTHON_PACKAGES := python3 python3-venv
TEST_PACKAGES := graphviz
# Ubuntu has no such package. Without it the tests of the HTML report are skipped.
BROWSER_PACKAGES := chromium-headless-shell
LINT_PACKAGES := clang-format clang-tidy

PRESET ?= release
SHARED ?= ../shared
MODEL ?= examples/rotate_half.swg
MODELS ?= $(SHARED)/corpus/onnx
PYTHON ?= python3
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
# Recipes read paths from the environment, so that the shell never parses one.
export SHARED MODEL MODELS

BUILD := $(if $(filter release,$(PRESET)),build,build-$(PRESET))
SHAPEWRIGHT := $(BUILD)/bin/shapewright
INSTALL := sh tools/setup/install-packages
SOURCES = $(shell find solver engine tools tests -name '*.h' -o -name '*.cpp')
# Prints the start of a file, and where to find the rest.
SHOW := awk 'NR <= 40; END { if (NR > 40) print "... all " NR " lines are in " FILENAME }'

ifneq ($(shell command -v ccache),)
  export CMAKE_CXX_COMPILER_LAUNCHER ?= ccache
  export CCACHE_BASEDIR ?= $(CURDIR)
endif

.PHONY: command everything configure run test lint format bench clean
.NOTPARALLEL:

command: configure
	cmake --build $(BUILD) --parallel $(JOBS) --target shapewright

everything: configure
	cmake --build $(BUILD) --parallel $(JOBS)

configure:
	@$(INSTALL) $(BUILD_PACKAGES)
	@test -f $(BUILD)/build.ninja || cmake --preset $(PRESET)

run: command
	@mkdir -p $(BUILD)/run
	@$(SHAPEWRIGHT) dump --brief "$$MODEL" -o $(BUILD)/run/before.txt
	@printf '\n== Before: %s\n' "$$MODEL"
	@$(SHOW) $(BUILD)/run/before.txt
	@printf '\n== shapewright optimize %s -o %s\n' "$$MODEL" $(BUILD)/run/optimized.onnx
	@$(SHAPEWRIGHT) optimize "$$MODEL" -o $(BUILD)/run/optimized.onnx
	@$(SHAPEWRIGHT) dump --brief $(BUILD)/run/optimized.onnx -o $(BUILD)/run/after.txt
	@printf '\n== After\n'
	@$(SHOW) $(BUILD)/run/after.txt
	@printf '\n== shapewright run %s\n' $(BUILD)/run/optimized.onnx
	@$(SHAPEWRIGHT) run $(BUILD)/run/optimized.onnx

test: everything .venv/test.installed
	@$(INSTALL) $(TEST_PACKAGES)
	-@$(INSTALL) $(BROWSER_PACKAGES)
	SHAPEWRIGHT_SHARED="$$(cd "$$SHARED" 2>/dev/null && pwd)" \
	  ctest --test-dir $(BUILD) --output-on-failure --no-tests=error --parallel $(JOBS)
	.venv/bin/python -m pytest -n $(JOBS) --shapewright=$(SHAPEWRIGHT) --shared="$$SHARED"

lint: configure .venv/test.installed
	@$(INSTALL) $(LINT_PACKAGES)
	@echo clang-format; clang-format --dry-run --Werror $(SOURCES)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/python tools/lint/layers.py
	.venv/bin/python tools/lint/tidy.py $(BUILD) --jobs $(JOBS)

format: .venv/test.installed
	@$(INSTALL) $(LINT_PACKAGES)
	@echo clang-format; clang-format -i $(SOURCES)
	.venv/bin/ruff format .

bench: everything .venv/bench.installed
	.venv/bin/python tools/bench/optimize.py --shapewright $(SHAPEWRIGHT) "$$MODELS"
	.venv/bin/python tools/bench/executor.py --driver $(BUILD)/bin/executor-driver --shared "$$SHARED"

clean:
	rm -rf build build-debug build-sanitize .venv

.venv/%.installed: requirements/%.txt requirements/test.txt
	@$(INSTALL) $(PYTHON_PACKAGES)
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@
