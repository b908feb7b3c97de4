# `make run` and `make test` set up everything they need in .venv.
PYTHON ?= python3
BIN := .venv/bin
# PYTHON must not be found in a .venv that is out of date.
OUTER_PATH := $(PATH)
export PATH := $(abspath $(BIN)):$(PATH)
KERNEL_SOURCES := $(wildcard $(addprefix nanograd/kernels/,*.h *.pxd */*.pyx */*.pxd */*.pxi))
ENGINE_SOURCES := $(wildcard $(addprefix nanograd/autograd/,*.py */*.py */*.pyx compiled/types/*.pxd))
ENGINE_SOURCES += nanograd/layer/core/fusion.py nanograd/optimizer/gathering.py

.PHONY: run build test test-slow lint docs benchmark sanitize portability test-kills clean
.PHONY: test-windows test-aarch64 test-oldest test-newest compile-macos
.PHONY: benchmark-more doctor-score lesson-seeds test-fuzz notebooks pages

run: build  ## train LeNet on the bundled sample of MNIST
	$(BIN)/nanograd train

build: .venv/built  ## create .venv and compile the kernels and the engine

test: .venv/has-test  ## the quick tests and the doctests
	$(BIN)/pytest -q -n 2 -m "not slow"

test-slow: .venv/has-test .venv/has-dev  ## the other tests; needs chromium on the PATH
	$(BIN)/pytest -q -n 2 -m slow --no-skips

test-kills: .venv/built  ## kill a process 200 times as it saves; a whole checkpoint must load
	$(BIN)/python scripts/kill_while_saving.py 200

test-fuzz: .venv/built  ## load 200,000 damaged files in PyTorch's format under a memory cap (Linux)
	$(BIN)/python scripts/fuzz_pytorch_files.py 200000

sanitize: .venv/has-test .venv/has-build  ## the kernel tests under AddressSanitizer and UBSan
	$(BIN)/python scripts/check_kernel_builds.py sanitize

portability: .venv/has-test .venv/has-build  ## the same with clang, no OpenMP, 1 lane and 16 lanes
	$(BIN)/python scripts/check_kernel_builds.py clang no-openmp scalar 16-lanes

# The script says what these four need. Each builds a wheel, installs it and runs the quick tests.
test-windows test-aarch64 test-oldest test-newest: .venv/has-build  ## under Wine, qemu, other Pythons
	$(BIN)/python scripts/check_platforms.py $(@:test-%=%)

compile-macos: .venv/has-build  ## cross-compile the kernels and the engine for arm64 macOS
	$(BIN)/python scripts/check_platforms.py macos

lint: .venv/has-test .venv/has-dev  # mypy reads the types of Pillow and matplotlib
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/cython-lint $(filter-out %.h %.py,$(KERNEL_SOURCES) $(ENGINE_SOURCES))
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

docs: .venv/has-docs  ## run every lesson, and write the manual to docs/_build/html
	$(BIN)/sphinx-build -W --keep-going docs docs/_build/html

lesson-seeds: .venv/has-docs  ## run every lesson, or those that match LESSON, on five seeds
	$(BIN)/python scripts/lessons_on_seeds.py "$(LESSON)"

notebooks: docs .venv/has-notebooks  ## run the lessons' notebooks in a Jupyter kernel
	$(BIN)/python scripts/run_notebooks.py "$(LESSON)"

pages: docs .venv/has-dev  ## check the manual's layout and downloads; needs chromium on the PATH
	$(BIN)/python scripts/check_pages.py

benchmark: .venv/has-benchmark  ## time nanograd beside PyTorch, JAX and NumPy
	$(BIN)/python -m benchmarks

benchmark-more: .venv/has-benchmark  ## everyday operations, the sweeps, and the cost of the diagnostics and the Trainer
	status=0; for name in everyday functions import_time sweep_dense sweep_conv sweep_sequence \
	  diagnostics trainer; do $(BIN)/python -m benchmarks.$$name || status=1; done; exit $$status

doctor-score: build  ## score the doctor on the planted faults and their healthy twins
	$(BIN)/python -m tests.diagnostics.corpus

clean:
	rm -rf .venv build docs/_build docs/tutorials

.venv/built: setup.py pyproject.toml $(KERNEL_SOURCES) $(ENGINE_SOURCES)
	@PATH="$(OUTER_PATH)" $(PYTHON) scripts/start.py --set-up
	touch $@

# Installs one extra of pyproject.toml. Asking pip for ".[extra]" would compile the kernels again.
.venv/has-%: .venv/built
	$(BIN)/python -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
	  print(*project['optional-dependencies']['$*'], sep='\n')" > .venv/$*.txt
	$(BIN)/python -m pip install -q -r .venv/$*.txt
	touch $@
