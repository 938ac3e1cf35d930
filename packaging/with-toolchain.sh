#!/bin/sh
# Runs a command so that cargo builds with conda-forge's LLVM and against its glibc 2.28. The Makefile fills FOLDER.
#   with-toolchain.sh FOLDER COMMAND...
set -eu
TOOLCHAIN=$(realpath "$1")
shift
export TOOLCHAIN
export LLVM_CONFIG="$TOOLCHAIN/bin/llvm-config" CC="$TOOLCHAIN/bin/clang" AR="$TOOLCHAIN/bin/llvm-ar"
# For this target, conda's clang takes the headers of the old glibc.
export CFLAGS=--target=x86_64-conda-linux-gnu CXXFLAGS=--target=x86_64-conda-linux-gnu
export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER="$(realpath "$(dirname "$0")")/linker.sh"
# pkg-config would find the system's hwloc. `finish.py` puts the toolchain's in this folder.
export HWLOC_NO_PKG_CONFIG=1 HWLOC_RPATH='$ORIGIN/../lib/amdocl'
# Flags meant for this machine, such as its processor's features, must not reach a package.
export CARGO_ENCODED_RUSTFLAGS=
exec "$@"
