#!/bin/sh
# Unpacks from Debian what a build for AArch64 needs, and installs nothing: the target's libraries in FOLDER/sysroot,
# in FOLDER/rust the compiler that Debian's library of Rust for that target belongs to, and the emulator in FOLDER/qemu.
#   fetch.sh FOLDER
set -eu
mkdir -p "$1"
cd "$1"
rm -rf sysroot rust qemu
extract() { mmdebstrap --quiet --mode=chrootless --variant=extract "$@"; }
extract --architectures=arm64 --include='llvm-22-dev libclang-22-dev liblld-22-dev zlib1g-dev libzstd-dev libhwloc-dev
    ocl-icd-opencl-dev libstdc++-12-dev libstd-rust-web-dev libmpfr6' bookworm sysroot
extract --include=rustc-web bookworm rust
# Debian 12's QEMU can hang when a program with threads forks. Debian 13's is linked statically, so it runs here too.
extract --include=qemu-user trixie qemu

# An absolute link would lead to this machine's own libraries.
find sysroot/usr/lib sysroot/lib -type l -lname '/*' | while read -r link; do
    ln -sfnr "sysroot$(readlink "$link")" "$link"
done
