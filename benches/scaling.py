#!/usr/bin/env python3
"""Show how the compiler's CPU time and peak memory grow when a program grows tenfold, as a Markdown table.

Each program is built and the first code of one of its kernels is made, for each device, in a new process. The time for an
empty kernel is taken off.
"""

import argparse
import os
import re
import resource
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

DEVICES = {"CPU": ["--draft"], "GPU": ["--gpu", "gfx1100"]}
HASHCAT = Path("/usr/share/hashcat/OpenCL")
HASHCAT_MACROS = (
    f"KERNEL_STATIC INCLUDE_PATH={HASHCAT} XM2S(x)=#x M2S(x)=XM2S(x) LOCAL_MEM_TYPE=2 VENDOR_ID=2147483648 VECT_SIZE=1 "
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
    parameters = "global float *a, local float *t, int n, read_only image2d_t picture, sampler_t sampler"
    head = f"kernel void k({parameters}) {{ int i = get_global_id(0); float x = a[i];\n"
    return lambda count: head + "".join(step.replace("$", str(i + 2)) + "\n" for i in range(count)) + "a[i] = x; }"


def unused_kernels(count: int) -> str:
    kernel = repeated("x = sin(x) * $ + a[i + $];")(4)
    return kernel + "".join(kernel.replace(" k(", f" unused{i}(") for i in range(count))


EXCHANGE = "t[get_local_id(0)] = x; barrier(CLK_LOCAL_MEM_FENCE); x += t[$]; barrier(CLK_LOCAL_MEM_FENCE);"

PROGRAMS: list[tuple[str, int, Callable[[int], str]]] = [
    ("Copies of hashcat's SHA-256 module", 1, hashcat),
    ("Unused kernels", 500, unused_kernels),
    ("Statements of arithmetic", 1000, repeated("x = x * x + $;")),
    ("Loads", 100, repeated("x += a[i * n + $] * a[i + $];")),
    ("Divergent branches", 100, repeated("if (x > $) a[i + $] = x; x *= 0.9f;")),
    ("Divergent loops", 30, repeated("while (x > $) x = x * a[n] - 1;")),
    ("Counted loops", 30, repeated("for (int j = 0; j < n; j++) x += a[j + $];")),
    ("Barriers", 30, repeated("t[get_local_id(0)] = x; barrier(CLK_LOCAL_MEM_FENCE); x += t[$];")),
    ("Barriers that can be skipped", 10, repeated(f"for (int j = 0; j < a[$]; j++) {{ {EXCHANGE} }}")),
    ("Calls of sin", 100, repeated("x += sin(x * $);")),
    ("Calls of pow", 100, repeated("x = pow(x, a[$]);")),
    ("Image reads", 20, repeated("x += read_imagef(picture, sampler, (float2)(x, $)).x;")),
    ("Atomics", 30, repeated("x += atomic_add((global int *)a + (int)x, $);")),
    ("Reductions over a group", 10, repeated("x += work_group_reduce_add(x * $);")),
]


def build(compiler: Path, source: str, device: list[str]) -> tuple[float, float]:
    """CPU seconds and peak MiB."""
    with tempfile.NamedTemporaryFile("w", suffix=".cl") as file, tempfile.NamedTemporaryFile("r") as report:
        file.write(source)
        file.flush()
        # A child of this process would start out with this process's peak.
        command = ["/usr/bin/time", "-f", "%M", "-o", report.name, os.fspath(compiler), file.name, *device]
        before = seconds_of_children()
        subprocess.run([*command, "--kernel", "k", "--options=-w -cl-std=CL3.0"], stdout=subprocess.DEVNULL, check=True)
        return seconds_of_children() - before, float(report.read()) / 1024


def seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def growth(compiler: Path, sources: list[str], device: list[str], rounds: int) -> str:
    """The cells of one device: seconds at both sizes, their ratio, and MiB at the larger."""
    runs = [[build(compiler, source, device) for source in ["kernel void k() {}", *sources]] for _ in range(rounds)]
    (least, _), (small, _), (large, mebibytes) = (min(column) for column in zip(*runs, strict=True))
    return f"{small - least:.2f} | {large - least:.2f} | {(large - least) / (small - least):.1f} | {mebibytes:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compiler", type=Path)
    parser.add_argument("--rounds", type=int, default=2, help="a figure is the best of these")
    parser.add_argument("--only", default="", help="the start of the programs' names")
    options = parser.parse_args()
    columns = " | ".join(f"{name}: seconds | At ten times | Ratio | MiB" for name in DEVICES)
    print(f"| Program | Count | {columns} |\n|---|{'--:|' * (1 + 4 * len(DEVICES))}")
    for label, count, generate in (program for program in PROGRAMS if program[0].startswith(options.only)):
        sources = [generate(count), generate(10 * count)]
        cells = (growth(options.compiler, sources, device, options.rounds) for device in DEVICES.values())
        print(f"| {label} | {count} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
