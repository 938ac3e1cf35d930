#!/usr/bin/env python3
"""Makes the self-contained tree from one that was built by with-toolchain.sh: adds libraries and licences.

finish.py TOOLCHAIN BUILT_TREE NEW_TREE
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parent.parent
LINKER = PROJECT / "packaging/linker.sh"

# The conda package that holds the licence of each part that is linked in or copied.
LICENSED_PARTS = {
    "llvm": "llvmdev",
    "clang": "clangdev",
    "lld": "lld",
    "hwloc": "libhwloc",
    "ocl-icd": "ocl-icd",
    "zlib": "zlib",
    "zstd": "zstd-static",
}

# What simulator/src/isa/disassembler.rs looks up.
DISASSEMBLER_FUNCTIONS = [
    "LLVMInitializeAMDGPUTargetInfo",
    "LLVMInitializeAMDGPUTargetMC",
    "LLVMInitializeAMDGPUDisassembler",
    "LLVMCreateDisasmCPUFeatures",
    "LLVMDisasmInstruction",
    "LLVMDisasmDispose",
]


def output(*command: str | Path, given: str | None = None) -> str:
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True, check=True, cwd=PROJECT).stdout


def add_libraries(toolchain: Path, folder: Path) -> None:
    """hwloc is for the topology helper, and the loader for `amdocl devices` on a system that has none."""
    folder.mkdir()
    for name in ("libhwloc.so.15", "libOpenCL.so.1"):
        shutil.copyfile(toolchain / "lib" / name, folder / name)
    stand_in_for_libxml2(toolchain, folder / "libhwloc.so.15")
    link_disassembler(toolchain, folder / "disassembler.so")
    output(LINKER, "-shared", "-fPIC", "-O2", "packaging/for_pyopencl.c", "-ldl", "-o", folder / "for_pyopencl.so")


def link_disassembler(toolchain: Path, library: Path) -> None:
    """The simulator loads this into the program that it serves, so it shows no other name of LLVM or of C++."""
    components = ["amdgpudisassembler", "mcdisassembler"]
    archives = output(toolchain / "bin/llvm-config", "--link-static", "--libs", *components).split()
    exports = f"{{ global: {'; '.join(DISASSEMBLER_FUNCTIONS)}; local: *; }};"
    flags = ["-shared", "-fuse-ld=lld", "-s", "-Wl,--gc-sections,--no-undefined,--version-script=/dev/stdin"]
    roots = [f"-Wl,--undefined={name}" for name in DISASSEMBLER_FUNCTIONS]
    others = ["-l:libstdc++.a", "-l:libz.a", "-l:libzstd.a", "-lm", "-ldl", "-lpthread", "-lrt"]
    output(LINKER, *flags, *roots, *archives, *others, "-o", library, given=exports)


def stand_in_for_libxml2(toolchain: Path, hwloc: Path) -> None:
    """conda-forge's hwloc is linked to libxml2, which would bring ICU and iconv. The topology helper has hwloc use its
    own parser instead, so the names need only exist."""
    needed = output(toolchain / "bin/llvm-readobj", "--needed-libs", hwloc).split()
    (library,) = (name for name in needed if name.startswith("libxml2."))
    symbols = output(toolchain / "bin/llvm-nm", "--dynamic", "--undefined-only", "--just-symbol-name", hwloc).split()
    names = [name for name in symbols if name.lstrip("_").startswith("xml")]
    source = "".join(f"void {name}(void) {{ __builtin_trap(); }}\n" for name in names)
    flags = ["-shared", "-fPIC", "-nostdlib", f"-Wl,-soname,{library}", "-x", "c", "-"]
    output(LINKER, *flags, "-o", hwloc.with_name(library), given=source)


def add_licences(toolchain: Path, folder: Path) -> None:
    folder.mkdir(parents=True)
    for licence in PROJECT.glob("LICENSE-*"):
        shutil.copyfile(licence, folder / licence.name)
    records = [json.loads(record.read_text()) for record in toolchain.glob("conda-meta/*.json")]
    unpacked = {record["name"]: Path(record["extracted_package_dir"]) for record in records}
    for part, package in LICENSED_PARTS.items():
        texts = sorted(path for path in unpacked[package].glob("info/licenses/**/*") if path.is_file())
        if not texts:
            sys.exit(f"{unpacked[package]} has no licence. If micromamba's cache was cleaned, remove {toolchain}.")
        (folder / f"{part}.txt").write_bytes(b"\n".join(text.read_bytes() for text in texts))
    shutil.copyfile(toolchain / "share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION", folder / "libstdc++.txt")
    rust = Path(output("rustc", "--print", "sysroot").strip())
    shutil.copyfile(rust / "share/doc/rust/COPYRIGHT-library.html", folder / "rust.html")
    (folder / "crates.txt").write_text("".join(map(notice, linked_crates())), encoding="utf-8")


def linked_crates() -> list[dict[str, Any]]:
    """Other people's crates that the workspace depends on, but not only to build or to test."""
    members = ["--workspace", "--exclude=*-test-*"]
    listing = output("cargo", "tree", *members, "--edges=normal,no-proc-macro", "--prefix=none", "--format={p}")
    linked = {tuple(line.split()[:2]) for line in listing.splitlines()}
    metadata = output("cargo", "metadata", "--format-version=1", "--filter-platform=host-tuple")
    crates = json.loads(metadata)["packages"]
    return [crate for crate in crates if crate["source"] and (crate["name"], "v" + crate["version"]) in linked]


def notice(crate: dict[str, Any]) -> str:
    files = sorted(Path(crate["manifest_path"]).parent.rglob("*"))
    licences = [file for file in files if file.name.upper().startswith(("LICEN", "COPYING", "NOTICE", "UNLICEN"))]
    heading = f"{'=' * 100}\n{crate['name']} {crate['version']}: {crate['license']}\n{', '.join(crate['authors'])}\n"
    return "\n".join([heading, *(file.read_text("utf-8", "replace") for file in licences if file.is_file()), ""])


def main() -> None:
    toolchain, built, tree = (Path(argument).resolve() for argument in sys.argv[1:])
    os.environ["TOOLCHAIN"] = str(toolchain)
    shutil.rmtree(tree, ignore_errors=True)
    # The vendor file holds the path that the tree was built at.
    shutil.copytree(built, tree, ignore=shutil.ignore_patterns("etc"))
    # The libraries keep their symbols, which profiles and backtraces of a host program show.
    output(toolchain / "bin/llvm-strip", *tree.glob("bin/*"), *tree.glob("libexec/*"))
    add_libraries(toolchain, tree / "lib/amdocl")
    add_licences(toolchain, tree / "share/licenses/amdocl")


if __name__ == "__main__":
    main()
