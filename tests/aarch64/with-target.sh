#!/bin/sh
# Runs a command so that cargo builds for AArch64, with what `fetch.sh` put in FOLDER, and its programs run under QEMU.
#   with-target.sh FOLDER COMMAND...
set -eu
here=$(realpath "$(dirname "$0")")
UNPACKED=$(realpath "$1")
shift
HOST_LLVM=$("$("$here/../../compiler/shim/find-llvm.sh")" --bindir)
export UNPACKED HOST_LLVM
sysroot=$UNPACKED/sysroot

export CARGO_BUILD_TARGET=aarch64-unknown-linux-gnu RUSTC="$here/rustc" LLVM_CONFIG="$here/llvm-config"
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER="$here/cc"
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUSTFLAGS="--sysroot=$sysroot/usr"
export TARGET_CC="$here/cc" TARGET_CXXFLAGS="--sysroot=$sysroot" TARGET_AR="$HOST_LLVM/llvm-ar"
export HWLOC_NO_PKG_CONFIG=1
# With any other prefix, QEMU looks each path up under a lock that a fork can leave held.
export QEMU_LD_PREFIX=/
# The simulator loads LLVM's shared library, whose own libraries are not searched for along the program's paths.
export QEMU_SET_ENV="LD_LIBRARY_PATH=$sysroot/lib/aarch64-linux-gnu:$sysroot/usr/lib/aarch64-linux-gnu"

# The driver starts its helpers by itself, so the kernel must know how to run them. Linux 6.7 and later can be told that
# for one namespace, which needs no root and leaves the system as it was.
exec unshare --map-root-user --mount sh -ec '
    mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
    qemu=$UNPACKED/qemu
    sed "s|:/usr|:$qemu/usr|" "$qemu/usr/share/qemu/binfmt.d/qemu-aarch64.conf" > /proc/sys/fs/binfmt_misc/register
    exec "$@"' sh "$@"
