#!/usr/bin/env python3
"""Fails unless every program and library of a tree would load on a system that has only glibc 2.28 and its libgcc_s.

portability.py TREE
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

GLIBC = {"ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1"}
SYSTEM_LIBRARIES = GLIBC | {"libgcc_s.so.1"}
# The newest versions of symbols in RHEL 8 and Debian 10.
NEWEST = {"GLIBC": (2, 28), "GCC": (7, 0, 0)}


def is_old_enough(version: str) -> bool:
    match = re.fullmatch(r"([A-Z]+)_([\d.]+)", version)
    return match is not None and tuple(map(int, match[2].split("."))) <= NEWEST.get(match[1], ())


def faults(file: Path) -> Iterator[str]:
    command = ["readelf", "--wide", "--dynamic", "--version-info", str(file)]
    listing = subprocess.check_output(command, text=True, env=os.environ | {"LC_ALL": "C"})
    folders = [folder for path in re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", listing) for folder in path.split(":")]
    yield from (f"searches {folder}" for folder in folders if not folder.startswith("$ORIGIN"))
    inside = [Path(folder.replace("$ORIGIN", str(file.parent))) for folder in folders if folder.startswith("$ORIGIN")]
    for library in re.findall(r"\(NEEDED\).*\[(.*)\]", listing):
        if library not in SYSTEM_LIBRARIES and not any((folder / library).exists() for folder in inside):
            yield f"needs {library}"
    versions = re.findall(r"Name: (\S+)", listing.partition("Version needs section")[2])
    yield from (f"needs {version}" for version in sorted(set(versions)) if not is_old_enough(version))
    if "libc.so.6" in listing and not versions:
        yield "has versions that readelf shows in an unknown way"


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def main() -> None:
    tree = Path(sys.argv[1])
    files = [path for path in sorted(tree.rglob("*")) if path.is_file() and is_elf(path)]
    if not files:
        sys.exit(f"{tree} holds no program")
    if found := [f"{file.relative_to(tree)} {fault}" for file in files for fault in faults(file)]:
        sys.exit("\n".join([f"{tree} is not self-contained:", *found]))


if __name__ == "__main__":
    main()
