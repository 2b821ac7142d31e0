# Every target sets up what it needs, in .venv.
PYTHON ?= python3
# The releases beside the one in requirements-dev.txt.
RELEASES := 3.6.0 3.7.1 3.9.0
# The folders of python_tests that those releases skip, like the tests marked `once`: they test stock or our tools.
ONCE := solver simt tooling core
# The releases of torch for `make test-torch`.
TORCHES := 2.10.0 2.11.0 2.12.1 2.13.0 2.14.1 2.15.0 2.16.0
# The virtual GPUs for `make test-triton`.
TARGETS := cuda:90 hip:gfx942
# The models for `make bench-clock`, which gives the options in CLOCK to benchmarks.clock.
MODELS := resnet50 resnet50_channels_last gpt2 reductions dynamic
LAUNCHES = $(MODELS:%=build/launches/%)
# For `make campaign` and `make refit`: the folder of results, folders of other people's launches, a virtual GPU
# to rehearse on, and further options of the command. See docs/campaign.md.
RESULTS := build/campaign
OTHERS :=
VIRTUAL :=
OPTIONS :=
GPU_TESTS := python_tests/gpu python_tests/trials/test_record.py
# The GPU targets need torch for your GPU: they use $(PYTHON), unless only .venv has torch.
HAS_TORCH = $(shell $(1) -c 'import importlib.util as u; print(u.find_spec("torch") and 1 or "")' 2>/dev/null)
GPU_PYTHON ?= $(if $(call HAS_TORCH,$(PYTHON)),$(PYTHON),$(if $(call HAS_TORCH,$(BIN)/python),$(BIN)/python,$(PYTHON)))
# With a library that was built elsewhere and no .venv, they build and fetch nothing.
GPU_BUILD := $(if $(wildcard .venv/ready),build,$(if $(wildcard triton_ext/libtriton_ext.so),,build))
GPU_RUN = PYTHONPATH="$(CURDIR):$(CURDIR)/python_tests$${PYTHONPATH:+:$$PYTHONPATH}" $(GPU_PYTHON)

BIN := $(CURDIR)/.venv/bin
RUN := PATH="$(BIN):$$PATH" PYTHONPATH="python_tests:$$PYTHONPATH"
BUILD := $(RUN) TRITON_EXT_BUILD_DIR=build/cmake CMAKE_ARGS="-GNinja -DTRITON_EXT_WERROR=ON $$CMAKE_ARGS"
CXX_SOURCES = $(shell find lib native test -name '*.cpp' -o -name '*.h')

# The tests start hundreds of processes, and without cached bytecode each would compile what it imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: build downloads demo lint format clean
.PHONY: test test-releases test-sanitizers test-installs test-torch test-triton test-gpu
.PHONY: bench bench-clock bench-inductor bench-scaling bench-gpu launches campaign refit

# .venv/ready holds the choice of MLIR that .venv was set up for. CMake is told the folders at every build.
ifneq ($(shell cat .venv/ready 2>/dev/null),$(TRITON_EXT_MLIR))
.PHONY: .venv/ready
endif

# The Python packages alone, which are all that lint needs.
.venv/tools: requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements-dev.txt
	touch $@

.venv/ready: pyproject.toml tools/find_mlir.py | .venv/tools
	set -e; missing=$$($(BIN)/python tools/find_mlir.py --missing); \
	  [ -z "$$missing" ] || $(BIN)/pip install --quiet $$missing
	$(BUILD) pip install --quiet --no-build-isolation --editable .
	echo "$(TRITON_EXT_MLIR)" >$@

.venv/releases/%/triton: | .venv/tools
	rm -rf $(@D) $(@D).part
	$(BIN)/pip install --quiet --no-compile --no-deps --target $(@D).part triton==$*
	mv $(@D).part $(@D)

downloads: $(RELEASES:%=.venv/releases/%/triton) | .venv/tools
	.ci/torch --install

build: .venv/ready
	@mkdir -p build
	@$(BUILD) python setup.py --quiet build_ext --inplace >build/log 2>&1 || { cat build/log; false; }

demo: build
	$(RUN) python -m benchmarks.demo
	@echo
	$(RUN) python -m examples.welford

test: build
	$(RUN) lit --succinct --verbose test
	$(RUN) python -m pytest --quiet -n auto

test-releases: build $(RELEASES:%=.venv/releases/%/triton)
	set -e; for release in $(RELEASES); do \
	  export PYTHONPATH=$(CURDIR)/.venv/releases/$$release; echo "Triton $$release"; \
	  $(RUN) lit --succinct --verbose test; \
	  $(RUN) python -m pytest --quiet -n auto -m "not once" python_tests $(ONCE:%=--ignore=python_tests/%); \
	done

test-sanitizers: .venv/ready
	$(RUN) .ci/sanitizers

# The two files run side by side, since pip and the native plugin's tests use one core each.
test-installs: build $(RELEASES:%=.venv/releases/%/triton)
	$(RUN) python -m pytest --quiet -n 2 --dist loadfile python_tests/installs/native.py python_tests/installs/packages.py

test-torch: build
	.ci/torch $(TORCHES)

# TRITON is a checkout of the installed release. Needs torch and SciPy in .venv or on PYTHONPATH, but no GPU.
test-triton: build
	$(if $(TRITON),,$(error Name a checkout of Triton: make test-triton TRITON=path))
	status=0; for target in $(TARGETS); do \
	  $(RUN) python -m conformance.triton_tests "$(TRITON)" --target $$target $(COUNT:%=--count %) || status=1; \
	done; exit $$status

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy triton_ext tools setup.py native benchmarks conformance examples
	$(BIN)/lint-imports --no-cache
	$(BIN)/python tools/check_includes.py lib
	$(BIN)/clang-format --dry-run --Werror $(CXX_SOURCES)

format: .venv/tools
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CXX_SOURCES)

bench: build
	$(RUN) python -m benchmarks.counts

# The launches need torch's CUDA build in .venv or on PYTHONPATH, but no GPU. Each group is generated once.
build/launches/%: benchmarks/full_size.py
	rm -rf $@ $@.part
	$(RUN) triton-ext estimate --target cuda:90 --json $@.json --save $@.part -m benchmarks.full_size $*
	mv $@.part $@

launches: build $(LAUNCHES)

bench-clock: build
	@if [ -n "$(call HAS_TORCH,$(BIN)/python)" ]; then $(MAKE) --no-print-directory $(LAUNCHES); \
	else echo "No torch in .venv or on PYTHONPATH, so no launches are generated: see docs/performance.md."; fi
	$(RUN) python -m benchmarks.clock --pairs --json build/clock.json $(CLOCK) $$(ls -d $(LAUNCHES) 2>/dev/null)

# Needs torch's CUDA build in .venv or on PYTHONPATH, but no GPU.
bench-inductor: build
	rm -rf build/kernels
	$(RUN) python -m benchmarks.inductor_kernels build/kernels
	$(RUN) triton-ext compare build/kernels --target cuda:90 --target hip:gfx942 --json >build/ratios.json
	$(RUN) python -m benchmarks.plot build/ratios.json build/ratios.png

bench-scaling: build
	$(RUN) python -m benchmarks.scaling

test-gpu: $(GPU_BUILD)
	@$(GPU_RUN) tools/check_gpu_setup.py pytest
	$(GPU_RUN) -m pytest --quiet -rs $(GPU_TESTS)

bench-gpu: $(GPU_BUILD)
	@$(GPU_RUN) tools/check_gpu_setup.py
	$(GPU_RUN) -m benchmarks.gpu

campaign: $(GPU_BUILD)
	$(if $(VIRTUAL),,@$(GPU_RUN) tools/check_gpu_setup.py pytest tabulate tqdm jinja2)
	$(if $(wildcard $(LAUNCHES)),,@echo "No launches of our own: 'make launches' prepares them, without a GPU.")
	$(GPU_RUN) -m benchmarks.campaign "$(RESULTS)" --tests $(GPU_TESTS) --own $(wildcard $(LAUNCHES)) \
	  --launches $(OTHERS) $(VIRTUAL:%=--target %) $(OPTIONS)

refit: $(GPU_BUILD)
	@mkdir -p build
	$(GPU_RUN) -m benchmarks.refit "$(RESULTS)" --output build/refitted-gpu.json $(OPTIONS)

clean:
	rm -rf build dist triton_ext/*.so
