#!/bin/sh
# Links against the old glibc in TOOLCHAIN. conda's own settings for clang are left out, since they add an rpath.
exec "$TOOLCHAIN/bin/clang" --no-default-config --target=x86_64-conda-linux-gnu \
    --sysroot="$TOOLCHAIN/x86_64-conda-linux-gnu/sysroot" "$@" -L"$TOOLCHAIN/lib"
