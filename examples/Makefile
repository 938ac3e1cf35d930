# make          builds the C and Rust examples into OUT
# make check    runs every example, with an empty kernel cache

OUT ?= build
AMDOCL ?= amdocl
PYTHON ?= python3
CFLAGS ?= -O2 -Wall -Wextra -Werror

ON_CPU := AMDOCL_GPU_VISIBLE=none $(AMDOCL) run --
ON_BOTH := $(AMDOCL) run --simulate gfx1100 --
# Two ranks on this machine alone, however few its cores, and in a container too, where one is root.
MPIRUN := mpirun -n 2 --oversubscribe --bind-to core:overload-allowed --allow-run-as-root \
	--mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo

.PHONY: all rust check

all: $(patsubst c/%.c,$(OUT)/%,$(wildcard c/*.c)) rust

$(OUT)/mpi_primes: CC := mpicc
$(OUT)/%: c/%.c c/common.h
	@mkdir -p $(OUT)
	$(CC) $(CFLAGS) $< -lOpenCL -o $@

rust:
	cargo build --quiet --manifest-path rust/Cargo.toml --target-dir $(OUT)

check: export XDG_CACHE_HOME := $(abspath $(OUT))/cache
check: all
	@rm -rf $(OUT)/cache
	$(ON_CPU) $(OUT)/saxpy
	$(ON_CPU) $(OUT)/numa
	HWLOC_SYNTHETIC='pack:2 [numa] core:1 pu:1' $(ON_CPU) $(OUT)/numa
	$(ON_BOTH) $(OUT)/cpu_and_gpu
	$(ON_BOTH) $(PYTHON) python/histogram.py
	$(ON_BOTH) $(OUT)/debug/transpose
	$(ON_CPU) $(MPIRUN) $(OUT)/mpi_primes
