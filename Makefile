PYTHON ?= python3
# CMake definitions for the development build, such as CMAKE_DEFINES=RECPROOF_CUDA=OFF.
CMAKE_DEFINES ?=
CHROMIUM ?= chromium

BIN := .venv/bin
NATIVE := $(shell find csrc tests/emulator -type f)
CXX_SOURCES := $(filter-out %.txt,$(NATIVE))

.PHONY: setup demo picture test test-full sanitize lint format wheel gpu-check gpu-build gpu-test gpu-sanitize gpu-commands gpu-bench gpu-search

setup: .venv/installed

$(BIN)/python:
	$(PYTHON) -m venv .venv

# An editable install that also builds the CUDA emulator. It runs again when the native code changes.
.venv/installed: pyproject.toml CMakeLists.txt $(NATIVE) | $(BIN)/python
	$(BIN)/pip install --quiet scikit-build-core pybind11 cmake ninja
	$(BIN)/pip install --quiet --no-build-isolation --editable '.[dev]' --config-settings=build-dir=build/editable \
		$(addprefix --config-settings=cmake.define.,RECPROOF_EMULATOR=ON $(CMAKE_DEFINES))
	touch $@

demo: setup
	$(BIN)/recproof audit demo --seeds 3 --jobs 2 --out out/demo --force

# The README's picture: the top of the demo's report.
picture: demo
	$(CHROMIUM) --headless --hide-scrollbars --window-size=1040,1070 --screenshot=docs/report.png out/demo/report.html

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses=auto

test-full: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses=auto -m ''

# A selection for pytest. Compilation, memory use and other processes tell the sanitizers nothing more.
TESTS ?= tests/data/test_streaming.py tests/ops $(addprefix --ignore=tests/ops/test_,torch.py memory.py native.py interrupts.py concurrency.py)
# Python is not built with the sanitizer, which must then be loaded first, and needs libstdc++ to follow exceptions.
SANITIZED = LD_PRELOAD="$(foreach library,libasan.so libstdc++.so,$(shell $(CXX) -print-file-name=$(library)))" \
	ASAN_OPTIONS=detect_leaks=0:abort_on_error=1:allocator_may_return_null=1:redzone=64:malloc_context_size=4 \
	UBSAN_OPTIONS=abort_on_error=1:print_stacktrace=1

sanitize: setup
	PATH="$(abspath $(BIN)):$$PATH" cmake -S . -B build/sanitize -G Ninja --log-level=WARNING \
		-DRECPROOF_SANITIZE=ON -DRECPROOF_EMULATOR=ON -DRECPROOF_CUDA=OFF \
		-DPython_EXECUTABLE=$(abspath $(BIN))/python -Dpybind11_DIR=$$($(BIN)/python -m pybind11 --cmakedir)
	PATH="$(abspath $(BIN)):$$PATH" cmake --build build/sanitize
	OMP_NUM_THREADS=1 $(SANITIZED) $(BIN)/python -m pytest --quiet -p tests.sanitized --capture=sys --exitfirst $(TESTS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(CXX_SOURCES)

format: setup
	$(BIN)/ruff check --fix
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(CXX_SOURCES)

# The sdist, and a wheel built from it. OpenMP stays the system's, so that torch and the kernels share their threads.
PACKAGING := $(CURDIR)/build/packaging
DIST ?= dist
wheel:
	rm -rf $(PACKAGING)
	$(PYTHON) -m venv $(PACKAGING)
	$(PACKAGING)/bin/pip install --quiet auditwheel build patchelf
	$(PACKAGING)/bin/python -m build --outdir $(PACKAGING)/raw
	PATH="$(PACKAGING)/bin:$$PATH" auditwheel repair --exclude libgomp.so.1 --wheel-dir $(DIST) $(PACKAGING)/raw/*.whl
	cp $(PACKAGING)/raw/*.tar.gz $(DIST)

# The GPU check works offline, in $(PYTHON) as it is, on a wheel that it builds for the card and installs under build/.
GPU := $(CURDIR)/build/gpu
ON_GPU := PYTHONPATH=$(GPU)/site RECPROOF_REQUIRE_GPU=1
RECPROOF := $(ON_GPU) $(PYTHON) -m recproof
PYTEST := $(ON_GPU) OMP_NUM_THREADS=2 $(PYTHON) -m pytest --quiet -p no:cacheprovider
SANITIZE := PYTORCH_NO_CUDA_MEMORY_CACHING=1 $(ON_GPU) compute-sanitizer --error-exitcode 1 --kernel-name kns=recproof
BENCH := $(RECPROOF) bench --device cuda

# The timings come last, on a quiet card. A stage that fails does not keep the others from running.
gpu-check: gpu-build
	$(MAKE) --jobs --keep-going --output-sync gpu-test gpu-sanitize gpu-commands; tested=$$?; \
	$(MAKE) --jobs=1 --keep-going gpu-search gpu-bench && exit $$tested

gpu-build:
	rm -rf $(GPU)/site $(GPU)/wheel $(GPU)/out
	$(PYTHON) -m pip wheel --quiet --no-index --no-deps --no-build-isolation --wheel-dir $(GPU)/wheel . \
		--config-settings=build-dir=$(GPU)/cmake --config-settings=cmake.define.RECPROOF_CUDA=ON \
		--config-settings=cmake.define.RECPROOF_CUDA_ARCHITECTURES=native
	$(PYTHON) -m pip install --quiet --no-index --no-deps --target $(GPU)/site $(GPU)/wheel/*.whl
	$(RECPROOF) doctor

gpu-test:
	$(PYTEST) tests/ops tests/nn tests/metrics tests/models/test_neural.py -k cuda --numprocesses=6

gpu-sanitize:
	@if ! command -v compute-sanitizer >/dev/null; then \
		echo "compute-sanitizer is not on the PATH, so memory accesses and races were not checked"; \
	elif $(SANITIZE) $(PYTHON) -c 'import torch; torch.ones(1).cuda()' 2>&1 | grep 'not supported'; then \
		echo "compute-sanitizer cannot attach to this GPU, so memory accesses and races were not checked"; \
	else \
		$(SANITIZE) --tool memcheck $(PYTHON) -m tests.ops.calls && \
		$(SANITIZE) --tool racecheck $(PYTHON) -m tests.ops.calls; \
	fi

gpu-commands:
	$(PYTEST) tests/cli/test_cuda.py --numprocesses=4

gpu-bench:
	$(BENCH) --shapes large --compiled --out $(GPU)/large.csv --force; large=$$?; \
	$(BENCH) --shapes amazon,heavy-user,heavy-item --out $(GPU)/skewed.csv --force && exit $$large

gpu-search:
	$(BENCH) --search
