#!/bin/sh
# Measures target/dist beside PoCL and Intel's runtime, which are installed once from conda-forge under $PEERS_DIR.
# Arguments go to report.py.
set -eu
cd "$(dirname "$0")/.."
: "${PEERS_DIR:=$HOME/.cache/opencl-peers}"

peer() {
    [ -d "$PEERS_DIR/$1/etc/OpenCL/vendors" ] && return
    command -v micromamba > /dev/null || { echo "micromamba is needed to install $2" >&2; exit 1; }
    micromamba create -y -q -p "$PEERS_DIR/$1" -c conda-forge "$2"
}
peer pocl pocl-cpu=7.1
peer intel intel-opencl-rt=2026.2

target/venv/bin/python benches/report.py "pocl=$PEERS_DIR/pocl/etc/OpenCL/vendors" \
    "intel=$PEERS_DIR/intel/etc/OpenCL/vendors" amdocl=target/dist/etc/OpenCL/vendors --chart target/performance.svg "$@"
