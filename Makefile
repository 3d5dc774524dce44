PYTHON ?= python3
BIN := .venv/bin
MACC9 := $(BIN)/macc9
RUN_READY := .venv/.run-ready
DEV_READY := .venv/.dev-ready

# The network of `make golden`, `sim` and `check`: the built-in detector, unless you name yours.
MODEL ?= golden/demo/shapes.cfg
WEIGHTS ?= $(if $(filter %.m9,$(MODEL)),,$(basename $(MODEL)).weights)
INPUT ?= golden/demo/scene.png
DUMP ?= build/check.txt
TOP ?= engine
NETWORK = "$(MODEL)" $(if $(WEIGHTS),"$(WEIGHTS)") -i "$(INPUT)" $(FLAGS)

.DEFAULT_GOAL := help
.PHONY: help demo golden sim check verilog soc ecpix5 riscv-gcc prove test test-slow lint types imports proto bench demo-weights clean

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-13s %s\n", $$1, $$2 }' Makefile
	@echo 'Variables: MODEL, WEIGHTS, INPUT, DUMP, TOP, and FLAGS for more options.'

$(BIN)/python:
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 15) or sys.exit("macc9 needs Python 3.11 to 3.14: make PYTHON=...")'
	$(PYTHON) -m venv .venv

$(RUN_READY): pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(DEV_READY): $(RUN_READY)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(RUN_READY) ## Set up, then run the built-in detector through the golden model and the RTL
	$(MACC9) demo -o build/demo

golden: $(RUN_READY) ## Write DUMP from the golden model
	$(MACC9) golden $(NETWORK) -o "$(DUMP)"

sim: $(RUN_READY) ## Run the network on the RTL, and write DUMP from it
	$(MACC9) sim $(NETWORK) --top $(TOP) -o "$(DUMP)"

check: $(RUN_READY) | $(DUMP) ## Check DUMP against the golden model
	$(MACC9) check $(NETWORK) --dump "$(DUMP)"

build/check.txt:
	$(MAKE) sim

verilog: $(RUN_READY) ## Write the Verilog of TOP (pe, engine or accelerator) into build/
	$(MACC9) verilog --top $(TOP) $(FLAGS) -o build/macc9_$(TOP).v

.venv/.litex-ready .venv/.ecpix5-ready .venv/.prove-ready: .venv/.%-ready: $(RUN_READY)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$*]'
	touch $@

riscv-gcc:
	@examples/litex_soc/install-gcc.sh

SOC_MODEL := build/soc-model/shapes.m9
SOC_FRAMES := build/soc-model/scene.png build/soc-model/scenes/0001.png
# Frame $(1) of the log, beside its picture.
soc_frame = $(SOC_MODEL) -i $(word $(1),$(SOC_FRAMES)) --line 'frame $(1) {layer}: {values:x}'

$(SOC_MODEL): $(RUN_READY)
	$(MACC9) demo --files-only -o $(@D)
	$(MACC9) quantize $(@D)/shapes.cfg $(@D)/shapes.weights --format int8 --calibrate $(@D)/scenes -o $@

soc: riscv-gcc .venv/.litex-ready $(SOC_MODEL) ## Simulate a RISC-V SoC with the accelerator, and check its UART's log
	$(BIN)/python examples/litex_soc/simulate.py $(SOC_MODEL) $(SOC_FRAMES) -o build/soc
	$(MACC9) check $(call soc_frame,1) --dump build/soc/uart.log --layers 0-9
	$(MACC9) check $(call soc_frame,2) --dump build/soc/uart.log --layers 0-9
	$(MACC9) detect $(call soc_frame,1) --from-dump build/soc/uart.log -o build/soc/boxes1.png
	$(MACC9) detect $(call soc_frame,2) --from-dump build/soc/uart.log -o build/soc/boxes2.png

ecpix5: riscv-gcc .venv/.ecpix5-ready $(SOC_MODEL) ## Build that SoC for the ECPIX-5, to a bitstream (no board has run it)
	$(BIN)/python examples/litex_soc/ecpix5.py $(SOC_MODEL) $(SOC_FRAMES) -o build/ecpix5 $(FLAGS)

prove: .venv/.prove-ready ## Install the solvers, and prove the arithmetic, the AXI rules and the handshakes
	PYTHONPATH=tests $(BIN)/python -m proofs $(FLAGS)

test: $(DEV_READY) ## Run the tests
	$(BIN)/python -m pytest -n 2 --dist worksteal -m 'not slow'

test-slow: $(DEV_READY) ## Run the whole-size networks, the long random tests, the installs and the commands in the docs
	$(BIN)/python -m pytest -n 2 --dist worksteal -m slow

lint: types imports ## Run ruff on all code, and mypy and import-linter on the source
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# These tools do not follow the package mapping, so they are shown the folders under their installed names.
build/typed/macc9/cli:
	mkdir -p build/typed/macc9
	for part in golden hw sim cli; do ln -sfn ../../../$$part build/typed/macc9/$$part; done

types: $(DEV_READY) | build/typed/macc9/cli
	MYPYPATH=build/typed $(BIN)/mypy -p macc9

imports: $(DEV_READY) | build/typed/macc9/cli
	PYTHONPATH=build/typed $(BIN)/lint-imports --no-cache

proto: $(DEV_READY) ## Compile Caffe's schema again, after a change to caffe.proto
	cd golden/readers/caffe && $(abspath $(BIN))/python -m grpc_tools.protoc -I. -ocaffe.desc caffe.proto

bench: $(RUN_READY) ## Measure speed and memory, and rewrite the tables in docs/performance.md
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[bench]'
	$(BIN)/python benchmarks/run_all.py $(FLAGS)

demo-weights: $(RUN_READY) ## Train the built-in detector again, from generated scenes
	$(MACC9) demo --files-only --scenes 4000 --seed 1 -o build/shapes
	OPENBLAS_NUM_THREADS=1 $(MACC9) train golden/demo/shapes.cfg --data build/shapes/scenes -o build/shapes/trained.weights
	cp build/shapes/trained.weights golden/demo/shapes.weights

clean: ## Remove build/ and .venv/
	rm -rf build .venv
