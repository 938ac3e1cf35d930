# `make PROFILE=dev` builds faster and runs slower.
PROFILE ?= release
BUILT := target/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
DIST := target/dist

.PHONY: all
all:
	cargo build --workspace --profile $(PROFILE)
	install -D $(BUILT)/amdocl $(DIST)/bin/amdocl
	install -D $(BUILT)/libamdocl.so $(DIST)/lib/libamdocl.so
	install -D $(BUILT)/libamdocl_sim.so $(DIST)/lib/libamdocl_sim.so
	install -D $(BUILT)/amdocl-compiler $(DIST)/libexec/amdocl-compiler
	mkdir -p $(DIST)/etc/OpenCL/vendors
	echo "$(abspath $(DIST))/lib/libamdocl.so" > $(DIST)/etc/OpenCL/vendors/amdocl.icd
