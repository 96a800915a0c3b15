# The front door to the CMake build. docs/development.md describes the targets.

BUILD_PACKAGES := g++ cmake ninja-build pkg-config catch2 libboost-graph-dev libcli11-dev libdlpack-dev \
  libflatbuffers-dev libfmt-dev libhwy-dev libmimalloc-dev libprotozero-dev libtbb-dev libz3-dev \
  libdnnl-dev libkissfft-dev libzip-dev nlohmann-json3-dev
TEST_PACKAGES := cvc5 graphviz
# Ubuntu has no such package. Without it the tests of the HTML report are skipped.
BROWSER_PACKAGES := chromium-headless-shell
PYTHON_PACKAGES := python3 python3-dev python3-venv
DEB_PACKAGES := dpkg-dev file
SANITIZER_PACKAGES := clang-22 libclang-rt-22-dev
LINT_PACKAGES := clang-format clang-tidy-22

PRESET ?= release
SHARED ?= ../shared
MODEL ?= examples/rotate_half.swg
MODELS ?= $(SHARED)/corpus/onnx
PYTHON ?= python3
Z3_VERSIONS ?= 4.12.6.0 4.13.0.0 4.13.3.0 4.14.1.0 4.15.4.0 4.16.0.0 newest
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
# Recipes read paths from the environment, so that the shell never parses one.
export SHARED MODEL MODELS

BUILD := $(if $(filter release,$(PRESET)),build,build-$(PRESET))
SANITIZED := $(filter sanitize threads,$(PRESET))
SHAPEWRIGHT := $(BUILD)/bin/shapewright
FULL_SIZE := build/models
INSTALL := sh tools/setup/install-packages
SOURCES = $(shell find solver engine tools tests examples -name '*.[hc]' -o -name '*.cpp' -o -name '*.cu')
# Prints the start of a file, and where to find the rest.
SHOW := awk 'NR <= 40; END { if (NR > 40) print "... all " NR " lines are in " FILENAME }'

ifneq ($(shell command -v ccache),)
  export CMAKE_CXX_COMPILER_LAUNCHER ?= ccache
  export CCACHE_BASEDIR ?= $(CURDIR)
endif

.PHONY: command everything configure configure-python run test test-newest test-tensorflow test-install \
  test-current test-random test-mutants test-threads test-z3 test-tosa test-backends bench-backends deb \
  wheel fuzz lint format bench cuda cuda-wheel gpu-bundle clean
.NOTPARALLEL:

command: configure
	cmake --build $(BUILD) --parallel $(JOBS) --target shapewright

everything: configure-python
	cmake --build $(BUILD) --parallel $(JOBS)

configure:
	@$(INSTALL) $(BUILD_PACKAGES) $(if $(SANITIZED),$(SANITIZER_PACKAGES))
	@test -f $(BUILD)/build.ninja || cmake --preset $(PRESET)

# Python cannot load a module that is built with sanitizers.
WITH_PYTHON := $(if $(SANITIZED),OFF,ON)
configure-python: configure .venv/test.installed
	@cmake $(BUILD) -DSHAPEWRIGHT_PYTHON=$(WITH_PYTHON) -DPython_EXECUTABLE="$$PWD/.venv/bin/python" >/dev/null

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

test: everything .venv/test.installed .venv-tosa/installed
	@$(INSTALL) $(TEST_PACKAGES)
	-@$(INSTALL) $(BROWSER_PACKAGES)
	SHAPEWRIGHT_SHARED="$$(cd "$$SHARED" 2>/dev/null && pwd)" \
	  ctest --test-dir $(BUILD) --output-on-failure --no-tests=error --parallel $(JOBS)
	.venv/bin/python -m pytest -n $(JOBS) --shapewright=$(SHAPEWRIGHT) --shared="$$SHARED" \
	  $(if $(filter OFF,$(WITH_PYTHON)),--ignore=tests/python)

deb: everything
	@$(INSTALL) $(DEB_PACKAGES)
	rm -f $(BUILD)/packages/*.deb
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)/packages

wheel: configure .venv/wheel.installed
	rm -f $(BUILD)/packages/*.whl build-wheel/*.whl
	CXX="$${CXX:-c++}" SHAPEWRIGHT_WERROR=ON CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) \
	  .venv/bin/python -m pip wheel --quiet --no-build-isolation --no-deps --wheel-dir build-wheel .
	PATH="$$PWD/.venv/bin:$$PATH" auditwheel repair --wheel-dir $(BUILD)/packages build-wheel/*.whl

test-install: deb wheel
	@$(INSTALL) git
	JOBS=$(JOBS) .venv/bin/python -m pytest -n $(JOBS) --shapewright=$(SHAPEWRIGHT) tests/install

test-current: configure .venv/test.installed .venv-tosa/installed
	@$(INSTALL) clang-22 $(TEST_PACKAGES)
	JOBS=$(JOBS) sh tools/setup/test-current

# The tests that take their expected results from onnx or ONNX Runtime.
ORACLE_TESTS := tests/ops tests/runtime tests/analysis tests/rewrite tests/formats
test-newest: everything .venv-tosa/installed
	test -x .venv-newest/bin/pip || $(PYTHON) -m venv .venv-newest
	.venv-newest/bin/python -m pip install --quiet --disable-pip-version-check --upgrade --upgrade-strategy eager \
	  -r requirements/newest.txt
	@.venv-newest/bin/python -m pip freeze | grep '^onnx'
	.venv-newest/bin/python -m pytest -n $(JOBS) --shapewright=$(SHAPEWRIGHT) --shared="$$SHARED" $(ORACLE_TESTS)

test-z3: configure .venv/test.installed
	cmake --build $(BUILD) --parallel $(JOBS) --target shapewright solver_test api_test
	sh tools/setup/test-z3 $(BUILD) $(Z3_VERSIONS)

test-tensorflow: command
	@$(INSTALL) $(PYTHON_PACKAGES)
	test -x .venv-tensorflow/bin/pip || $(PYTHON) -m venv .venv-tensorflow
	.venv-tensorflow/bin/python -m pip install --quiet --disable-pip-version-check -r requirements/tensorflow.txt
	.venv-tensorflow/bin/python -m pytest --shapewright=$(SHAPEWRIGHT) tests/formats/tensorflow/against_tensorflow.py

# In parts of 10,000 seeds.
test-random: command .venv/test.installed
	seq 200000 10000 290000 | xargs -P $(JOBS) -n 1 .venv/bin/python -m tools.fuzz --shapewright $(SHAPEWRIGHT) \
	  --count 10000 --seed
	.venv/bin/python -m tools.fuzz --shapewright $(SHAPEWRIGHT) --patterns --count 3000

test-mutants: command .venv/test.installed
	.venv/bin/python -m tools.fuzz.mutants --shapewright $(SHAPEWRIGHT) --seed 200000 --count 21000
	.venv/bin/python -m tools.fuzz.pass_faults --shapewright $(SHAPEWRIGHT) --seed 520000 --count 4000
	.venv/bin/python -m tools.fuzz.own_results --shapewright $(SHAPEWRIGHT) --seed 530000 --count 2000

test-threads:
	$(MAKE) configure PRESET=threads
	cmake --build build-threads --parallel $(JOBS) --target api_test
	build-threads/bin/api_test

fuzz: command .venv/test.installed
	$(MAKE) configure PRESET=sanitize
	cmake --build build-sanitize --parallel $(JOBS) --target parser-fuzzer
	.venv/bin/python -m tools.fuzz.parsers --shapewright $(SHAPEWRIGHT) --shared "$$SHARED"

lint: configure-python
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

# PyTorch gets an environment of its own, which is needed only once.
$(FULL_SIZE)/GPT-2.onnx: | .venv/bench.installed
	.venv/bin/python tools/bench/full_size.py $(FULL_SIZE)
	$(PYTHON) -m venv $(FULL_SIZE)/venv
	$(FULL_SIZE)/venv/bin/python -m pip install --quiet --disable-pip-version-check -r requirements/export.txt
	$(FULL_SIZE)/venv/bin/python tools/bench/export_gpt2.py $@
	rm -r $(FULL_SIZE)/venv

bench: everything .venv/bench.installed $(FULL_SIZE)/GPT-2.onnx
	@$(INSTALL) $(BROWSER_PACKAGES)
	$(BUILD)/bin/builder-bench
	.venv/bin/python tools/bench/speed.py --shapewright $(SHAPEWRIGHT) --shared "$$SHARED"
	.venv/bin/python tools/bench/report.py --shapewright $(SHAPEWRIGHT)
	.venv/bin/python tools/bench/prover.py --shapewright $(SHAPEWRIGHT) "$$MODELS" $(FULL_SIZE)
	.venv/bin/python tools/bench/results.py --shapewright $(SHAPEWRIGHT) --shared "$$SHARED"
	.venv/bin/python tools/bench/shipped.py --shapewright $(SHAPEWRIGHT) --shared "$$SHARED"
	.venv/bin/python tools/bench/verify.py --shapewright $(SHAPEWRIGHT) --shared "$$SHARED"
	.venv/bin/python tools/bench/executor.py --driver $(BUILD)/bin/executor-driver --shared "$$SHARED"

.venv-tosa/installed: requirements/tosa.txt
	@$(INSTALL) $(PYTHON_PACKAGES)
	test -x .venv-tosa/bin/pip || $(PYTHON) -m venv .venv-tosa
	.venv-tosa/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@

test-tosa: command .venv/test.installed .venv-tosa/installed
	.venv/bin/python -m pytest -n $(JOBS) --shapewright=$(SHAPEWRIGHT) --shared="$$SHARED" tests/formats/tosa/*_test.py \
	  tests/formats/tosa/whole_corpus.py

# OpenVINO comes without its dependencies, which leaves out its telemetry.
.venv-backends/installed: requirements/backends.txt
	@$(INSTALL) $(PYTHON_PACKAGES)
	test -x .venv-backends/bin/pip || $(PYTHON) -m venv .venv-backends
	.venv-backends/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	.venv-backends/bin/python -m pip install --quiet --disable-pip-version-check --no-deps openvino==2026.5.1
	@touch $@

BACKENDS := .venv/bin/python tools/bench/backends.py --shapewright $(SHAPEWRIGHT) --shared "$$SHARED" --jobs $(JOBS)
# Each of these needs other rewrites, and a back end takes each with fixed and with dynamic sizes.
BACKEND_SAMPLE := gpt2 efficientnet_same deberta_v2
test-backends: command .venv/test.installed .venv-backends/installed
	if test -d "$$SHARED"; then $(BACKENDS) --only-ours --expect-all $(BACKEND_SAMPLE); fi

bench-backends: command .venv/bench.installed .venv-backends/installed $(FULL_SIZE)/GPT-2.onnx
	$(BACKENDS)
	.venv/bin/python tools/bench/backends_onnxruntime.py --shapewright $(SHAPEWRIGHT) --shared "$$SHARED" \
	  bert=$(FULL_SIZE)/MiniLM.onnx gpt2=$(FULL_SIZE)/GPT-2.onnx

# Fails without nvcc, where the other targets leave the module out.
cuda: configure
	cmake $(BUILD) -DSHAPEWRIGHT_CUDA=ON >/dev/null
	cmake --build $(BUILD) --parallel $(JOBS) --target shapewright-cuda

# The module links to NVIDIA's own wheels, so it gets no copy of their libraries.
cuda-wheel: configure .venv/wheel.installed
	rm -f $(BUILD)/packages/cuda/*.whl build-wheel-cuda/*.whl
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) .venv/bin/python -m pip wheel --quiet --no-build-isolation --no-deps \
	  --wheel-dir build-wheel-cuda tools/gpu/wheel
	PATH="$$PWD/.venv/bin:$$PATH" auditwheel repair --exclude 'libcublas*' --exclude 'libcudnn*' \
	  --wheel-dir $(BUILD)/packages/cuda build-wheel-cuda/*.whl

gpu-bundle: cuda
	cmake --build $(BUILD) --parallel $(JOBS) --target shapewright gpu_test shapewright_run shapewright-stand-in
	sh tools/gpu/bundle $(BUILD) "$$SHARED" $(BUILD)/gpu-bundle.tar.gz
	sh tools/gpu/run stand-in $(BUILD)/gpu-bundle.tar.gz

clean:
	rm -rf build build-debug build-sanitize build-threads build-wheel build-wheel-cuda build-current .venv .venv-newest \
	  .venv-tensorflow .venv-backends .venv-tosa

.venv/%.installed: requirements/%.txt requirements/test.txt
	@$(INSTALL) $(PYTHON_PACKAGES)
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@
