#!/bin/sh
# Prints the path of LLVM 22's llvm-config: the one that LLVM_CONFIG names, or else the first on the path.
# No other version will do, since the shim uses clang's C++ interface, which changes with each.
if [ -n "${LLVM_CONFIG:-}" ]; then set -- "$LLVM_CONFIG"; else set -- llvm-config-22 llvm-config; fi

for candidate; do
    version=$("$candidate" --version 2> /dev/null) || version=
    case $version in
        22.*) command -v "$candidate"; exit ;;
        "") findings="${findings:-} $candidate was not found." ;;
        *) findings="${findings:-} $candidate is version $version." ;;
    esac
done
echo "LLVM 22 is needed.$findings Set LLVM_CONFIG to the absolute path of its llvm-config." >&2
exit 1
