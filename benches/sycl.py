"""Times array operations of dpnp, which reach each driver through Intel's SYCL runtime. It needs a Python with dpnp."""

import argparse
import importlib
import statistics
import sys
import tempfile
import time

import numpy as np

from drivers import Driver, add_drivers_argument
from programs import run
from table import Measure, digits, in_turns, markdown

# `x` is the library. `a` and `b` have 2^22 floats, `square` is `a` in rows, and `short` and `places` have 2^18 and 2^20.
OPERATIONS = [
    "a * 2 + 1",
    "a + b",
    "x.sin(a)",
    "x.exp(a)",
    "x.where(a > b, a, b)",
    "a.sum()",
    "square.sum(0)",
    "square.max(1)",
    "x.argmax(a)",
    "x.cumsum(a)",
    "x.sort(short)",
    "a[places]",
    "a[a > 0.5]",
    "x.ascontiguousarray(square.T)",
    "x.histogram(short)[0]",
]
SECONDS_EACH = 0.5


def time_operations() -> None:
    """Prints the median milliseconds of each operation, once its result has agreed with NumPy's."""
    dpnp, dpctl = map(importlib.import_module, ["dpnp", "dpctl"])
    if len(dpctl.get_devices()) != 1:
        sys.exit(f"SYCL should see one device, and sees {dpctl.get_devices()}")
    random = np.random.default_rng(0)
    a, b = random.random((2, 1 << 22), np.float32)
    places = random.integers(0, a.size, 1 << 20)
    on_host = {"a": a, "b": b, "square": a.reshape(2048, -1), "short": a[: 1 << 18], "places": places}
    on_device = {name: dpnp.asarray(array) for name, array in on_host.items()} | {"x": dpnp}
    for operation in OPERATIONS:
        code = compile(operation, "operation", "eval")
        np.testing.assert_allclose(dpnp.asnumpy(eval(code, on_device)), eval(code, on_host | {"x": np}), rtol=1e-3)
        times: list[float] = []
        while len(times) < 3 or sum(times) < SECONDS_EACH:
            start = time.perf_counter()
            eval(code, on_device).sycl_queue.wait()
            times.append(time.perf_counter() - start)
        print(1000 * statistics.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_drivers_argument(parser)
    parser.add_argument("--rounds", type=int, default=3, help="each driver's best counts (default: 3)")
    arguments = parser.parse_args()
    drivers = [*arguments.peers, arguments.subject]
    with tempfile.TemporaryDirectory() as cache:

        def benchmark(driver: Driver) -> dict[Measure, float]:
            figures = run(driver, cache, sys.executable, __file__, "--child").split()
            return {Measure(f"`{name}`", "ms"): float(ms) for name, ms in zip(OPERATIONS, figures, strict=True)}

        rows = in_turns(benchmark, drivers, arguments.rounds)
    print(markdown(rows, drivers))
    print(f"\nThe geometric mean of the ratios is {digits(statistics.geometric_mean(row.ratio for row in rows))}.")


if __name__ == "__main__":
    if sys.argv[1:] == ["--child"]:
        time_operations()
    else:
        main()
