#!/bin/sh
# Installs those of the named Debian packages that are missing. Without apt, it names what the system lacks of them.
set -eu

# LLVM 22 counts wherever it lies, so it need not come from a package.
llvm=$("$(dirname "$0")/../compiler/shim/find-llvm.sh" 2> /dev/null) || llvm=false
llvm_has() { folder=$("$llvm" "$1") && [ -e "$folder/$2" ]; }
has_program() { command -v "$1" > /dev/null; }
has_header() { echo "#include <$1>" | cc -E - > /dev/null 2>&1; }
has_library() { llvm_has --libdir "lib$1.so" || echo 'int main() {}' | cc -x c - -l"$1" -o /dev/null 2> /dev/null; }

# Says whether this system has what the package would bring, and describes that in `need`.
has_equivalent() {
    case $1 in
        llvm-22-dev) need="LLVM 22 with static libraries, and its llvm-config on the path or in LLVM_CONFIG"
            llvm_has --libdir libLLVMCore.a ;;
        clang-22) need="clang 22, beside that LLVM"; llvm_has --bindir clang++ ;;
        libclang-22-dev) need="clang 22's headers and static libraries"; llvm_has --libdir libclangSema.a ;;
        liblld-22-dev) need="lld 22's headers and static libraries"; llvm_has --libdir liblldELF.a ;;
        zlib1g-dev) need="zlib, to link with"; has_library z ;;
        libzstd-dev) need="zstd, to link with"; has_library zstd ;;
        libhwloc-dev) need="hwloc 2, known to pkg-config"; pkg-config --atleast-version 2 hwloc 2> /dev/null ;;
        ocl-icd-opencl-dev) need="an OpenCL loader to link with, and the headers"
            has_library OpenCL && has_header CL/cl.h ;;
        libhsa-runtime-dev) need="the headers of AMD's HSA runtime"; has_header hsa/hsa.h ;;
        python3-venv) need="Python 3 with venv"; python3 -c 'import ensurepip, venv' 2> /dev/null ;;
        spirv-tools) need="SPIRV-Tools"; has_program spirv-as ;;
        libopenmpi-dev | openmpi-bin) need="Open MPI"; has_program mpicc ;;
        libclblast-dev) need="CLBlast"; has_header clblast.h ;;
        # These serve only tests of how the driver gets on with Debian.
        dpkg-dev | libhwloc-plugins) ;;
        *) need="the program $1"; has_program "$1" ;;
    esac
}

if ! has_program apt-get; then
    status=0
    for package; do
        has_equivalent "$package" || { echo "Missing: $need (Debian's $package)" >&2; status=1; }
    done
    exit $status
fi

missing=
for package; do
    case $package in *-22 | *-22-dev) ! has_equivalent "$package" || continue ;; esac
    dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2> /dev/null | grep -qx installed ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing$missing"
as_root=$([ "$(id -u)" = 0 ] || echo sudo)
# A source that cannot be reached matters only if it has one of the packages, and then the next line says so.
$as_root apt-get update -qq || true
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing || {
    echo "If LLVM 22 was not found: Debian 12 has it in bookworm-security, which must be among apt's sources." >&2
    echo "An LLVM 22 from anywhere else serves too, if LLVM_CONFIG names its llvm-config." >&2
    exit 1
}
