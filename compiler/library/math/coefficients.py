#!/usr/bin/env python3
"""Derives the constants and polynomials of the maths library: `float_coefficients.h` and `double_coefficients.h`.

Needs mpmath. Each polynomial is a weighted minimax fit by Lawson's iteration. Its coefficients are rounded one at a
time, lowest first, and the rest fitted again, so that later ones make up for the rounding of earlier ones.
"""

import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mpmath import mp  # type: ignore[import-untyped]

Real = Any
Function = Callable[[Real], Real]

mp.prec = 400
POINTS = 160
ROUNDS = 24


@dataclass(frozen=True)
class Precision:
    name: str
    bits: int
    suffix: str

    def choose(self, for_float: Any, for_double: Any) -> Any:
        return for_float if self.name == "float" else for_double

    def literal(self, value: Real) -> str:
        digits, exponent = float(rounded(value, self.bits)).hex().split("p")
        return f"{digits.rstrip('0').rstrip('.')}p{exponent}{self.suffix}"


@dataclass(frozen=True)
class Fit:
    """A polynomial P for `target`. `weight` turns an error in P into the error to minimize, mostly a relative one."""

    name: str
    formula: str
    terms: int
    interval: tuple[Real, Real]
    target: Function
    weight: Function


def rounded(value: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +value


def solve(fit: Fit, bits: int) -> tuple[list[Real], Real]:
    """Returns the rounded coefficients, lowest first, and their largest weighted error on the grid."""
    low, high = fit.interval
    xs = [low + (high - low) * (1 - mp.cospi(mp.mpf(2 * i + 1) / (2 * POINTS))) / 2 for i in range(POINTS)]
    ys = [fit.target(x) for x in xs]
    weights = [abs(fit.weight(x)) for x in xs]
    powers = [[x**k for x in xs] for k in range(2 * fit.terms)]
    emphasis = [mp.one] * POINTS

    def least_squares(fixed: list[Real]) -> list[Real]:
        scales = [e * w * w for e, w in zip(emphasis, weights)]
        moments = [mp.fdot(scales, row) for row in powers]
        scaled = [s * y for s, y in zip(scales, ys)]
        free = range(len(fixed), fit.terms)
        matrix = mp.matrix([[moments[i + j] for j in free] for i in free])
        right = [mp.fdot(scaled, powers[i]) - mp.fdot(fixed, moments[i : i + len(fixed)]) for i in free]
        return fixed + list(mp.lu_solve(matrix, right))

    def errors(coefficients: list[Real]) -> list[Real]:
        return [abs(mp.fdot(coefficients, row) - y) * w for *row, y, w in zip(*powers[: fit.terms], ys, weights)]

    for _ in range(ROUNDS):
        emphasis = [e * error for e, error in zip(emphasis, errors(least_squares([])))]
        total = sum(emphasis)
        emphasis = [e / total for e in emphasis]
    result: list[Real] = []
    for k in range(fit.terms):
        result.append(rounded(least_squares(result)[k], bits))
    return result, max(errors(result))


def of_square(function: Function) -> Function:
    return lambda z: function(mp.sqrt(z))


def exponential_fits(p: Precision) -> Iterator[Fit]:
    reach = 1.001 * mp.ln2 / 2
    yield Fit("EXP", "exp(r) = 1 + r P(r)", p.choose(5, 11), (-reach, reach),
              lambda r: mp.expm1(r) / r, lambda r: r / mp.exp(r))  # fmt: skip
    yield Fit("EXP2", "exp2(r) = 1 + r P(r)", p.choose(5, 11), (-0.5, 0.5),
              lambda r: (2**r - 1) / r, lambda r: r / 2**r)  # fmt: skip
    yield Fit("EXPM1", "expm1(r) = r + r^2 P(r)", p.choose(5, 11), (-reach, reach),
              lambda r: (mp.expm1(r) - r) / r**2, lambda r: r**2 / mp.expm1(r))  # fmt: skip
    yield Fit("SINH", "sinh(x) = x + x^3 P(x^2)", p.choose(3, 7), (0, 1),
              of_square(lambda x: (mp.sinh(x) - x) / x**3), of_square(lambda x: x**3 / mp.sinh(x)))  # fmt: skip


def logarithm_fits(p: Precision) -> Iterator[Fit]:
    root = mp.sqrt(2)
    squares = (0, ((root - 1) / (root + 1)) ** 2)
    atanh_tail = of_square(lambda s: 2 * (mp.atanh(s) - s) / s**3)
    if p.name == "float":
        yield Fit("LOG", "log(1 + f) = f + f^2 P(f)", 8, (root / 2 - 1, root - 1),
                  lambda f: (mp.log1p(f) - f) / f**2, lambda f: f**2 / mp.log1p(f))  # fmt: skip
    else:
        yield Fit("ATANH_TAIL", "2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2)", 7, squares,
                  lambda z: (atanh_tail(z) - mp.mpf(2) / 3) / z, lambda z: z * z / 2)  # fmt: skip
    yield Fit("ATANH", "2 atanh(s) = 2 s + s^3 P(s^2)", p.choose(3, 7), squares, atanh_tail, lambda z: z / 2)
    yield Fit("CBRT", "cbrt(m) = P(m)", p.choose(4, 10), (root / 2, root), mp.cbrt, lambda m: 1 / mp.cbrt(m))


def trigonometric_fits(p: Precision) -> Iterator[Fit]:
    # The quotient by pi/2 is rounded, so that a large argument leaves a little more than pi/4.
    squares = (0, (p.choose(1.02, 1.001) * mp.pi / 4) ** 2)
    yield Fit("SIN", "sin(r) = r + r^3 P(r^2)", p.choose(3, 6), squares,
              of_square(lambda r: (mp.sin(r) - r) / r**3), of_square(lambda r: r**3 / mp.sin(r)))  # fmt: skip
    yield Fit("COS", "cos(r) = 1 + r^2 P(r^2)", p.choose(3, 6), squares,
              of_square(lambda r: (mp.cos(r) - 1) / r**2), of_square(lambda r: r**2 / mp.cos(r)))  # fmt: skip
    if p.name == "float":
        yield Fit("SIN_TURNS", "sin(2 pi t) = t (1/4 - t^2) P(t^2)", 5, (0, 0.25),
                  of_square(lambda t: mp.sinpi(2 * t) / (t / 4 - t**3)),
                  of_square(lambda t: (t / 4 - t**3) / mp.sinpi(2 * t)))  # fmt: skip
        yield Fit("COS_TURNS", "cos(2 pi t) = 1 + t^2 P(t^2)", 6, (0, 0.25),
                  of_square(lambda t: (mp.cospi(2 * t) - 1) / t**2), lambda square: square)  # fmt: skip
    yield Fit("ASIN", "asin(x) = x + x^3 P(x^2)", p.choose(5, 12), (0, 0.25),
              of_square(lambda x: (mp.asin(x) - x) / x**3), of_square(lambda x: x**3 / mp.asin(x)))  # fmt: skip
    yield Fit("ATAN", "atan(x) = x + x^3 P(x^2)", p.choose(8, 19), (0, 1),
              of_square(lambda x: (mp.atan(x) - x) / x**3), of_square(lambda x: x**3 / mp.atan(x)))  # fmt: skip


def special_fits(p: Precision) -> Iterator[Fit]:
    def erf_root(x: Real) -> Real:
        return mp.erfc(x) ** -0.125

    def erf_weight(x: Real) -> Real:
        # The floor keeps the fit close where erf has all but reached 1, for the weight holds for small errors only.
        return 8 * x * (mp.erfc(x) + 2.0 ** (3 - p.bits)) / (erf_root(x) * mp.erf(x))

    def scaled_erfc(t: Real) -> Real:
        x = 3 * (1 + t) / (1 - t)
        return mp.erfc(x) * mp.exp(x * x) * (x + 3)

    def stirling(w: Real) -> Real:
        return (mp.loggamma(1 / w) + (1 / w - 0.5) * mp.log(w) + 1 / w - mp.log(2 * mp.pi) / 2) / w

    yield Fit("ERF", "erf(x) = 1 - (1 + x P(x))^-8", p.choose(8, 22), (0, p.choose(4, 6)),
              lambda x: (erf_root(x) - 1) / x, erf_weight)  # fmt: skip
    last = p.choose(10.5, 27.5)
    yield Fit("ERFC", "erfc(x) = exp(-x^2) P(t) / (x + 3), t = (x - 3) / (x + 3)", p.choose(9, 22),
              (-1, (last - 3) / (last + 3)), scaled_erfc, lambda t: 1 / scaled_erfc(t))  # fmt: skip
    yield Fit("RECIPROCAL_GAMMA", "1 / gamma(1 + f) = 1 + f P(f)", p.choose(8, 15), (-0.5, 0.5),
              lambda f: (mp.rgamma(1 + f) - 1) / f, lambda f: f / (mp.rgamma(1 + f) - 1))  # fmt: skip
    yield Fit("STIRLING", "gamma(x) = sqrt(2 pi / x) (x / e)^x exp(P(1 / x^2) / x)", p.choose(2, 5),
              (0, mp.mpf(1) / 144), of_square(stirling), mp.sqrt)  # fmt: skip


def split(name: str, value: Real, widths: list[int]) -> Iterator[tuple[str, Real]]:
    """Names the terms of a sum for `value`, each with the given number of significant bits."""
    for index, bits in enumerate(widths, 1):
        term = rounded(value, bits)
        yield f"{name}_{index}", term
        value -= term


def constants(p: Precision) -> Iterator[tuple[str, Real]]:
    yield from [("PI", mp.pi), ("LN2", mp.ln2), ("SQRT_HALF", mp.sqrt(0.5)), ("CBRT2", mp.cbrt(2))]
    yield from [("CBRT_HALF", mp.cbrt(0.5)), ("LOG_SQRT_2PI", mp.log(2 * mp.pi) / 2)]
    # An exponent times the short first term is exact.
    short = p.choose(15, 42)
    yield from split("LN2", mp.ln2, [short, p.bits])
    yield from split("LOG10_2", mp.log10(2), [short, p.bits])
    for name, value in [("LN10", mp.ln10), ("LOG2_E", 1 / mp.ln2), ("LOG10_E", 1 / mp.ln10), ("INVERSE_PI", 1 / mp.pi)]:
        yield from split(name, value, [p.bits] * 2)
    yield from split("HALF_PI", mp.pi / 2, [p.bits] * 3)
    if p.name == "double":
        yield from split("TWO_THIRDS", mp.mpf(2) / 3, [p.bits] * 2)


def array(declaration: str, items: list[str]) -> str:
    body = textwrap.fill(", ".join(items) + ",", 120, initial_indent="    ", subsequent_indent="    ")
    return f"static constant {declaration}[] = {{\n{body}\n}};\n"


def header(p: Precision) -> Iterator[str]:
    yield "// Written by coefficients.py. NAME_1 + NAME_2 + ... is NAME in more than working precision.\n"
    yield "".join(f"#define {name} ({p.literal(value)})\n" for name, value in constants(p))

    double = Precision("double", 53, "")
    terms = [double.literal(term) for _, term in split("", mp.pi / 2, p.choose([35, 53], [33, 33, 33, 53]))]
    yield "// Terms of pi/2 whose products with a quotient are exact, but for the last.\n" + array(
        "double HALF_PI_TERMS", terms
    )

    count = p.choose(8, 38)
    with mp.workprec(32 * (count + 1)):
        fraction = int(mp.ldexp(1 / (2 * mp.pi), 32 * count))
    words = [f"{fraction >> 32 * i & 0xFFFFFFFF:#010x}" for i in reversed(range(count + 2))]
    yield "// The bits of 1 / (2 pi), with two words before the point.\n" + array("uint TURNS_PER_RADIAN", words)

    for group in (exponential_fits, logarithm_fits, trigonometric_fits, special_fits):
        for fit in group(p):
            coefficients, error = solve(fit, p.bits)
            comment = f"// {fit.formula}, to within 2^{float(mp.log(error, 2)):.1f}.\n"
            yield comment + array(f"{p.name} {fit.name}", [p.literal(c) for c in coefficients])


if __name__ == "__main__":
    for precision in (Precision("float", 24, "f"), Precision("double", 53, "")):
        Path(__file__).with_name(f"{precision.name}_coefficients.h").write_text("\n".join(header(precision)))
