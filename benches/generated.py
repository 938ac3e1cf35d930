"""Large kernels of the kinds that programs generate, in the form that measure.py runs. They test how fast a driver builds."""

import random
from collections.abc import Callable
from pathlib import Path

ITEMS = 4096


def unrolled_filter(rng: random.Random) -> str:
    reach, side = 12, 256
    offsets = [(dx, dy) for dy in range(2 * reach + 1) for dx in range(2 * reach + 1)]
    taps = "".join(f"    sum += {rng.random():.5f}f * in[(y + {dy}) * pitch + x + {dx}];\n" for dx, dy in offsets)
    pitch = side + 2 * reach
    return f"""//! args = [out({side * side}), reals({pitch * pitch}), i32({pitch})]; grid = ({side}, {side})
kernel void unrolled_filter(global float *out, global const float *in, int pitch) {{
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
{taps}    out[y * get_global_size(0) + x] = sum;
}}"""


def clamped_filter(rng: random.Random) -> str:
    side, offsets = 256, [(dx, dy) for dy in range(-6, 7) for dx in range(-6, 7)]
    taps = "".join(
        f"    sum += {rng.random():.5f}f * in[clamp(y + {dy}, 0, n - 1) * n + clamp(x + {dx}, 0, n - 1)];\n"
        for dx, dy in offsets
    )
    return f"""//! args = [out({side * side}), reals({side * side}), i32({side})]; grid = ({side}, {side})
kernel void clamped_filter(global float *out, global const float *in, int n) {{
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
{taps}    out[y * n + x] = sum;
}}"""


def image_filter(rng: random.Random) -> str:
    side, offsets = 256, [(dx, dy) for dy in range(-3, 4) for dx in range(-3, 4)]
    taps = "".join(
        f"    sum += {rng.random():.5f}f * read_imagef(in, NEAREST, at + (int2)({dx}, {dy}));\n" for dx, dy in offsets
    )
    return f"""//! needs("images"); args = [out({4 * side * side}), image({side}, {side})]; grid = ({side}, {side})
constant sampler_t NEAREST = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
kernel void image_filter(global float4 *out, read_only image2d_t in) {{
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 sum = 0;
{taps}    out[at.y * get_global_size(0) + at.x] = sum;
}}"""


def long_formula(rng: random.Random) -> str:
    forms = ["A * B + 0.1", "exp(-A * B)", "log(1.5 + A * B)", "pow(A + 0.5, B) / 3", "A / (1 + B)", "sqrt(A * B)"]
    lines = ["    double t0 = in[i], t1 = in[i + 1];\n"]
    for number in range(2, 1000):
        term = rng.choice(forms).replace("A", f"t{number - 1}").replace("B", f"t{rng.randrange(number)}")
        lines.append(f"    double t{number} = fmin({term}, 1.0);\n")
    return f"""//! args = [out({ITEMS}, "f8"), reals({ITEMS + 1}, dtype="f8")]; grid = ({ITEMS},)
kernel void long_formula(global double *out, global const double *in) {{
    int i = get_global_id(0);
{"".join(lines)}    out[i] = t999;
}}"""


def series(_: random.Random) -> str:
    terms = "".join(f"    y += sin(x * {j}.5) * cos(x + {j}.25);\n" for j in range(200))
    return f"""//! args = [out({ITEMS}, "f8"), reals({ITEMS}, dtype="f8")]; grid = ({ITEMS},)
kernel void series(global double *out, global const double *in) {{
    double x = in[get_global_id(0)], y = 0;
{terms}    out[get_global_id(0)] = y;
}}"""


def sparse_product(rng: random.Random) -> str:
    size = 125

    def row() -> str:
        return " + ".join(f"{rng.random():.6f} * in[i + {k} * n]" for k in sorted(rng.sample(range(size), 15)))

    rows = "".join(f"        out[i + {number} * n] = {row()};\n" for number in range(size))
    return f"""//! args = [out({size * ITEMS}, "f8"), reals({size * ITEMS}, dtype="f8"), i32({ITEMS})]; grid = ({ITEMS},)
kernel void sparse_product(global double *restrict out, global const double *restrict in, int n) {{
    int i = get_global_id(0);
    if (i < n) {{
{rows}    }}
}}"""


KERNELS: list[Callable[[random.Random], str]] = [
    unrolled_filter,
    clamped_filter,
    image_filter,
    long_formula,
    series,
    sparse_product,
]


def write_all(folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{generate.__name__}.cl" for generate in KERNELS]
    for path, generate in zip(paths, KERNELS, strict=True):
        path.write_text(generate(random.Random(1)))
    return paths
