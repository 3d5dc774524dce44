# `make` exports the headers, builds the kernel with g++, runs it, and checks its dump.
# `make STALE_BORDER=1` brings in the bug.

MACC9 ?= $(firstword $(wildcard ../../.venv/bin/macc9) macc9)
CASE := ../../tests/data/darknet/tiny-yolo-mini
MODEL ?= $(CASE)/net.cfg
WEIGHTS ?= $(CASE)/net.weights
INPUT ?= $(CASE)/input.npy
BUILD ?= ../../build/hls_conv
NETWORK = "$(MODEL)" "$(WEIGHTS)" -i "$(INPUT)"

# A fused multiply-add rounds once where the PE rounds twice.
CXXFLAGS = -std=c++14 -O1 -Wall -Wno-unknown-pragmas -ffp-contract=off $(if $(filter 1,$(STALE_BORDER)),-DSTALE_BORDER)

.PHONY: check
check:
	$(MACC9) export $(NETWORK) -o "$(BUILD)/vectors" --form c >/dev/null
	$(CXX) $(CXXFLAGS) -I "$(BUILD)/vectors" testbench.cpp -o "$(BUILD)/testbench"
	"$(BUILD)/testbench" "$(BUILD)/check.txt"
	$(MACC9) check $(NETWORK) --dump "$(BUILD)/check.txt"
