#!/usr/bin/env python3
"""Packs the self-contained tree, and prints the package's path.

pack.py tarball|wheel|conda TREE FOLDER
"""

import base64
import hashlib
import io
import json
import subprocess
import sys
import tarfile
import time
import zipfile
from pathlib import Path
from typing import NamedTuple

SUMMARY = "An OpenCL driver for the host CPU and AMD GPUs"
# The driver's own. share/licenses/amdocl has those of the parts that it carries.
LICENCE = "MIT OR Apache-2.0"


class File(NamedTuple):
    content: bytes
    mode: int = 0o644


Files = dict[str, File]


def read_tree(tree: Path) -> Files:
    """Modes are set afresh, so that the builder's umask does not reach users."""
    return {
        str(path.relative_to(tree)): File(path.read_bytes(), 0o755 if path.stat().st_mode & 0o100 else 0o644)
        for path in sorted(tree.rglob("*"))
        if path.is_file()
    }


def below(folder: str, files: Files) -> Files:
    return {f"{folder}/{name}": file for name, file in files.items()}


def text(*lines: str) -> File:
    return File("".join(f"{line}\n" for line in lines).encode())


def add_to_tar(archive: tarfile.TarFile, files: Files) -> None:
    for name, file in files.items():
        member = tarfile.TarInfo(name)
        member.size, member.mode, member.mtime = len(file.content), file.mode, int(time.time())
        archive.addfile(member, io.BytesIO(file.content))


def tarball(tree: Files, version: str, folder: Path) -> Path:
    package = folder / f"amdocl-{version}-linux-x86_64.tar.gz"
    with tarfile.open(package, "w:gz") as archive:
        add_to_tar(archive, below(f"amdocl-{version}", tree))
    return package


def wheel(tree: Files, version: str, folder: Path) -> Path:
    tag, info = "py3-none-manylinux_2_28_x86_64", f"amdocl-{version}.dist-info"
    files = below("amdocl", tree) | {
        "amdocl/__init__.py": File(Path(__file__).with_name("launcher.py").read_bytes()),
        # PyOpenCL's wheel has a loader in this folder, which reads the vendor files beside it. `dlopen` replaces
        # $ORIGIN with its caller's folder.
        "pyopencl/.libs/amdocl.icd": text("$ORIGIN/../../amdocl/lib/amdocl/for_pyopencl.so"),
        f"{info}/METADATA": text(
            "Metadata-Version: 2.1", "Name: amdocl", f"Version: {version}", f"Summary: {SUMMARY}", f"License: {LICENCE}"
        ),
        f"{info}/WHEEL": text("Wheel-Version: 1.0", "Generator: amdocl", "Root-Is-Purelib: false", f"Tag: {tag}"),
        f"{info}/entry_points.txt": text("[console_scripts]", "amdocl = amdocl:main"),
    }

    def record(name: str, content: bytes) -> str:
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        return f"{name},sha256={digest},{len(content)}"

    files[f"{info}/RECORD"] = text(*(record(name, file.content) for name, file in files.items()), f"{info}/RECORD,,")
    package = folder / f"amdocl-{version}-{tag}.whl"
    with zipfile.ZipFile(package, "w") as archive:
        for name, file in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = (0o100000 | file.mode) << 16
            archive.writestr(member, file.content, zipfile.ZIP_DEFLATED, compresslevel=9)
    return package


def conda(tree: Files, version: str, folder: Path) -> Path:
    # conda's loader reads the environment's vendor files. The installer writes its path in place of this one.
    vendor_file, placeholder = "etc/OpenCL/vendors/amdocl.icd", "/opt/anaconda1anaconda2anaconda3"
    files = tree | {vendor_file: text(f"{placeholder}/lib/libamdocl.so")}
    index = {
        "name": "amdocl",
        "version": version,
        "build": "0",
        "build_number": 0,
        "subdir": "linux-64",
        "depends": ["__glibc >=2.28", "ocl-icd"],
        "license": LICENCE,
    }
    paths = [
        {
            "_path": name,
            "path_type": "hardlink",
            "sha256": hashlib.sha256(file.content).hexdigest(),
            "size_in_bytes": len(file.content),
        }
        | ({"file_mode": "text", "prefix_placeholder": placeholder} if name == vendor_file else {})
        for name, file in files.items()
    ]
    info = {
        "index.json": text(json.dumps(index)),
        "about.json": text(json.dumps({"summary": SUMMARY, "license": LICENCE})),
        "paths.json": text(json.dumps({"paths": paths, "paths_version": 1})),
        "files": text(*files),
    }
    package = folder / f"amdocl-{version}-0.tar.bz2"
    with tarfile.open(package, "w:bz2") as archive:
        add_to_tar(archive, below("info", info) | files)
    return package


def main() -> None:
    kind, tree, folder = sys.argv[1:]
    version = subprocess.check_output([Path(tree, "bin/amdocl").absolute(), "--version"], text=True).split()[1]
    print({"tarball": tarball, "wheel": wheel, "conda": conda}[kind](read_tree(Path(tree)), version, Path(folder)))


if __name__ == "__main__":
    main()
