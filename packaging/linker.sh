#!/bin/sh
# Links against the old glibc in TOOLCHAIN. conda's own settings for clang are left out, since they add an rpath.
# LLVM's templates make many functions with the same code, and folding those shrinks the download.
exec "$TOOLCHAIN/bin/clang" --no-default-config --target=x86_64-conda-linux-gnu \
    --sysroot="$TOOLCHAIN/x86_64-conda-linux-gnu/sysroot" -fuse-ld=lld -Wl,--icf=all "$@" -L"$TOOLCHAIN/lib"
