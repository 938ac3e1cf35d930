# make            builds the driver into target/dist, which works from anywhere
# make run        installs missing Debian packages, builds, and checks a kernel on each device
# make test       runs every test
# make rocr       holds the simulator and the driver against ROCr 6.3, which micromamba fetches from conda-forge
# make aarch64    builds for AArch64 and runs the API, kernel and maths tests and 500 random kernels under QEMU
# make examples   builds and runs the examples
# make piglit     runs piglit's OpenCL tests, or those that match PIGLIT
# make lint       checks formatting and lints
# make bench      measures kernels, overheads and other people's benchmarks beside PoCL and Intel's runtime,
#                 and with BENCH='--list FILE' any programs that FILE lists
# make deb        builds a Debian package in target
# make tarball, make wheel, make conda
#                 build packages in target for any Linux with glibc 2.28, with a toolchain from conda-forge
# make install    copies the driver to PREFIX and registers it, under DESTDIR if that is set
# make uninstall  undoes that

# `make PROFILE=dev` builds faster and runs slower.
PROFILE ?= release
PREFIX ?= /usr/local
DESTDIR ?=

TARGET_DIR := target
# A build for another architecture lies in a folder with that target's name.
OUTPUT := $(TARGET_DIR)$(CARGO_BUILD_TARGET:%=/%)
BUILT := $(OUTPUT)/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
DIST := $(OUTPUT)/dist
FILES := bin/amdocl lib/libamdocl.so lib/libamdocl_sim.so libexec/amdocl-compiler libexec/amdocl-topology
VENV := target/venv
AMDOCL := $(DIST)/bin/amdocl
DESTINATION := --prefix "$(PREFIX)" --destdir "$(or $(DESTDIR),/)"

PACKAGES := g++ pkg-config llvm-22-dev clang-22 libclang-22-dev liblld-22-dev zlib1g-dev \
	libzstd-dev libhwloc-dev ocl-icd-opencl-dev
# Tests run AMD's own runtime on the simulator, and make SPIR-V as its users do.
TEST_PACKAGES := python3-venv rocminfo libhsa-runtime-dev spirv-tools clang-15 llvm-spirv-15 dpkg-dev gdb
EXAMPLE_PACKAGES := python3-venv libopenmpi-dev openmpi-bin libhwloc-plugins

SELF_CONTAINED := target/self-contained
TOOLCHAIN_DIR := $(SELF_CONTAINED)/toolchain
TOOLCHAIN_PACKAGES := llvmdev=22 clangdev=22 lld=22 sysroot_linux-64=2.28 gxx_impl_linux-64=14 zlib zstd-static \
	'libhwloc=2.*=default*' ocl-icd

AARCH64 := target/aarch64
EMULATED := tests/aarch64/with-target.sh $(AARCH64)
EMULATED_TESTS := $(EMULATED) cargo test --workspace --profile $(PROFILE) --target-dir $(AARCH64) --no-fail-fast

# Tests run clang-22, which lies beside llvm-config.
ifdef LLVM_CONFIG
export PATH := $(PATH):$(dir $(LLVM_CONFIG))
endif

.PHONY: self-contained tarball wheel conda
.PHONY: all packages test-packages run test rocr aarch64 examples piglit lint bench deb install uninstall clean
.NOTPARALLEL:

all:
	cargo build --workspace --profile $(PROFILE) --target-dir $(TARGET_DIR) $(CARGO_FLAGS)
	@for file in $(FILES); do \
		built=$(BUILT)/$${file#*/}; cmp -s $$built $(DIST)/$$file || install -Dp $$built $(DIST)/$$file || exit; \
	done
	@install -Dpm644 include/CL/cl_amdocl.h $(DIST)/include/CL/cl_amdocl.h
	@mkdir -p $(DIST)/etc/OpenCL/vendors $(DIST)/share/man/man1
	@$(AMDOCL) manual > $(DIST)/share/man/man1/amdocl.1
	@echo "$$PWD/$(DIST)/lib/$$(cat amdocl.icd)" > $(DIST)/etc/OpenCL/vendors/amdocl.icd

packages:
	@icd/packages.sh $(PACKAGES)

test-packages:
	@icd/packages.sh $(PACKAGES) $(TEST_PACKAGES)

run: packages all
ifeq ($(wildcard /dev/kfd),)
	@echo "There is no /dev/kfd and so no AMD GPU here: the GPU below is simulated."
	@$(AMDOCL) run --simulate gfx1100 -- $(AMDOCL) devices
else
	@$(AMDOCL) devices
endif

test: test-packages all
	cargo test --workspace --profile $(PROFILE) --target-dir target --no-fail-fast
	python3 -m unittest discover --start-directory conformance

rocr: test-packages all
	test -d target/rocr || micromamba create --yes --quiet --prefix "$$PWD/target/rocr" -c conda-forge rocr-runtime=6.3.3
	ROCR_PREFIX="$$PWD/target/rocr" cargo test --workspace --profile $(PROFILE) --target-dir target \
		--test rocr --test set_up_like_rocr -- --include-ignored

$(AARCH64)/fetched:
	@icd/packages.sh mmdebstrap
	tests/aarch64/fetch.sh $(AARCH64)
	touch $@

aarch64: test-packages $(AARCH64)/fetched
	$(EMULATED) $(MAKE) --no-print-directory all TARGET_DIR=$(AARCH64)
	$(EMULATED_TESTS) --lib host::
	$(EMULATED_TESTS) --test api --test kernels --test math -- --skip simulated
	RANDOM_KERNELS=0..500 $(EMULATED_TESTS) --test random_kernels default_settings

examples: packages all
	@icd/packages.sh $(EXAMPLE_PACKAGES)
	@$(MAKE) --no-print-directory $(VENV)/installed
	$(MAKE) -C examples check OUT=../target/examples AMDOCL=../$(AMDOCL) PYTHON=../$(VENV)/bin/python

piglit: packages all
	@icd/packages.sh piglit
	conformance/piglit.py $(PIGLIT)

lint: test-packages $(VENV)/installed
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	cargo fmt --manifest-path examples/rust/Cargo.toml --check
	cargo clippy --manifest-path examples/rust/Cargo.toml --target-dir target/examples -- -D warnings
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy

bench: test-packages all $(VENV)/installed
	@icd/packages.sh clpeak darktable hashcat libclblast-dev oclgrind time
	benches/run.sh $(BENCH)
	@echo
	$(VENV)/bin/python benches/scaling.py $(DIST)/libexec/amdocl-compiler
	@echo
	$(VENV)/bin/python benches/checking.py $(AMDOCL) --all

deb: packages all
	@icd/packages.sh dpkg-dev
	packaging/debian/build.sh $(DIST) target

$(TOOLCHAIN_DIR)/installed:
	micromamba create --yes --quiet --prefix "$$PWD/$(TOOLCHAIN_DIR)" -c conda-forge $(TOOLCHAIN_PACKAGES)
	touch $@

self-contained: $(TOOLCHAIN_DIR)/installed
	packaging/with-toolchain.sh $(TOOLCHAIN_DIR) \
		$(MAKE) --no-print-directory all TARGET_DIR=$(SELF_CONTAINED) CARGO_FLAGS=--features=amdocl-shim/self-contained
	packaging/finish.py $(TOOLCHAIN_DIR) $(SELF_CONTAINED)/dist $(SELF_CONTAINED)/amdocl
	packaging/portability.py $(SELF_CONTAINED)/amdocl

tarball wheel conda: self-contained
	packaging/pack.py $@ $(SELF_CONTAINED)/amdocl target

$(VENV)/installed: pyproject.toml
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --upgrade pip
	$(VENV)/bin/pip install --quiet --group tools
	touch $@

# Under sudo there is usually no cargo, and a build would leave root's files in the checkout.
BUILD_UNLESS_SUDO := $(if $(and $(SUDO_USER),$(wildcard $(AMDOCL))),,all)

install: $(BUILD_UNLESS_SUDO)
	$(AMDOCL) install $(DESTINATION)

uninstall: $(if $(wildcard $(AMDOCL)),,all)
	$(AMDOCL) uninstall $(DESTINATION)

clean:
	rm -rf target
