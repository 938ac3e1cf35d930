#!/usr/bin/env python3
"""Show how the compiler's CPU time and peak memory grow when a program grows tenfold, as a Markdown table.

Each program is built and one of its kernels is made, in a new process. The cost of an empty kernel is taken off.
"""

import argparse
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

HASHCAT = Path("/usr/share/hashcat/OpenCL")
HASHCAT_MACROS = (
    f"KERNEL_STATIC INCLUDE_PATH={HASHCAT} XM2S(x)=#x M2S(x)=XM2S(x) LOCAL_MEM_TYPE=2 VENDOR_ID=2147483648 VECT_SIZE=16 "
    "DEVICE_TYPE=2 DGST_R0=3 DGST_R1=7 DGST_R2=2 DGST_R3=6 DGST_ELEM=8 KERN_TYPE=1400 ATTACK_EXEC=11 ATTACK_KERN=3 "
    "ATTACK_MODE=3"
)


def clang(source: str, *options: str) -> str:
    command = ["clang-22", "-x", "cl", "-target", "spir64", "-w", *options, "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout


@cache
def hashcat_module() -> tuple[str, set[str]]:
    """Its SHA-256 module, preprocessed, and the names that it declares at file scope."""
    macros = [f"-D{macro}" for macro in HASHCAT_MACROS.split()]
    source = clang((HASHCAT / "m01400_a3-optimized.cl").read_text(), "-E", "-P", "-cl-no-stdinc", *macros)
    tree = clang(source, "-fsyntax-only", "-Xclang", "-ast-dump")
    declared = (
        r"^(?:[|`]-\w+Decl|\| [|`]-EnumConstantDecl) (?!.*(?:implicit|opencl-c-base))[^']*? (\w+)(?: '.*| definition)?$"
    )
    own = tree[tree.index("<stdin>") - 40 :]
    return source, set(re.findall(declared, own, re.MULTILINE)) - {"struct", "union", "enum", "definition"}


def hashcat(copies: int) -> str:
    source, names = hashcat_module()

    def renamed(copy: int) -> str:
        return re.sub(r"\w+", lambda word: f"{word[0]}_{copy}" if word[0] in names else word[0], source)

    return "".join(map(renamed, range(copies))).replace("m01400_s04_0", "k")


def repeated(step: str) -> Callable[[int], str]:
    head = "kernel void k(global float *a, local float *t, int n) { int i = get_global_id(0); float x = a[i];\n"
    return lambda count: head + "".join(step.replace("$", str(i + 2)) + "\n" for i in range(count)) + "a[i] = x; }"


def unused_kernels(count: int) -> str:
    kernel = repeated("x = sin(x) * $ + a[i + $];")(4)
    return kernel + "".join(kernel.replace(" k(", f" unused{i}(") for i in range(count))


PROGRAMS: list[tuple[str, int, Callable[[int], str]]] = [
    ("Copies of hashcat's SHA-256 module", 1, hashcat),
    ("Unused kernels", 500, unused_kernels),
    ("Statements of arithmetic", 1000, repeated("x = x * x + $;")),
    ("Loads", 100, repeated("x += a[i * n + $] * a[i + $];")),
    ("Divergent branches", 100, repeated("if (x > $) a[i + $] = x; x *= 0.9f;")),
    ("Divergent loops", 30, repeated("while (x > $) x = x * a[n] - 1;")),
    ("Barriers", 30, repeated("t[get_local_id(0)] = x; barrier(CLK_LOCAL_MEM_FENCE); x += t[$];")),
]


def build(compiler: Path, source: str) -> tuple[float, float]:
    """CPU seconds and peak MiB."""
    with tempfile.NamedTemporaryFile("w", suffix=".cl") as file, tempfile.NamedTemporaryFile("r") as report:
        file.write(source)
        file.flush()
        command = ["/usr/bin/time", "-f", "%U %S %M", "-o", report.name, os.fspath(compiler), file.name]
        subprocess.run([*command, "--kernel", "k", "--options=-w"], stdout=subprocess.DEVNULL, check=True)
        user, system, kibibytes = map(float, report.read().split())
    return user + system, kibibytes / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compiler", type=Path)
    compiler = parser.parse_args().compiler
    least_seconds, least_mebibytes = min(build(compiler, "kernel void k() {}") for _ in range(3))
    print("| Program | Count | Seconds | MiB | At ten times: seconds | MiB |\n|---|--:|--:|--:|--:|--:|")
    for label, count, generate in PROGRAMS:
        costs = (build(compiler, generate(size)) for size in (count, 10 * count))
        cells = (f"{seconds - least_seconds:.2f} | {mebibytes - least_mebibytes:.0f}" for seconds, mebibytes in costs)
        print(f"| {label} | {count} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
