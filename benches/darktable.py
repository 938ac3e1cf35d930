"""darktable's first start as a benchmark: from empty caches to one raw picture that has been developed with OpenCL."""

import re
import struct
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from drivers import Driver
from programs import run
from table import Measure

WIDTH, HEIGHT = 1500, 1000
# TIFF's numbers for the types of a tag's values.
BYTE, TEXT, SHORT, LONG, SIGNED_FRACTION = 1, 2, 3, 4, 10
FORMATS = {BYTE: "B", TEXT: "B", SHORT: "H", LONG: "I", SIGNED_FRACTION: "i"}


def raw_picture() -> bytes:
    """A DNG file with a Bayer mosaic of noise."""
    pixels = np.random.default_rng(1).integers(0, 4096, (HEIGHT, WIDTH), dtype="<u2").tobytes()
    identity = [part for element in np.eye(3, dtype=int).flat for part in (int(element), 1)]
    tags = {
        254: (LONG, [0]),  # NewSubfileType
        256: (LONG, [WIDTH]),
        257: (LONG, [HEIGHT]),
        258: (SHORT, [16]),  # BitsPerSample
        259: (SHORT, [1]),  # Compression
        262: (SHORT, [32803]),  # PhotometricInterpretation
        271: (TEXT, list(b"none\0")),  # Make
        272: (TEXT, list(b"none\0")),  # Model
        273: (LONG, [8]),  # StripOffsets
        277: (SHORT, [1]),  # SamplesPerPixel
        278: (LONG, [HEIGHT]),  # RowsPerStrip
        279: (LONG, [len(pixels)]),  # StripByteCounts
        33421: (SHORT, [2, 2]),  # CFARepeatPatternDim
        33422: (BYTE, [0, 1, 1, 2]),  # CFAPattern
        50706: (BYTE, [1, 4, 0, 0]),  # DNGVersion
        50717: (LONG, [4095]),  # WhiteLevel
        50721: (SIGNED_FRACTION, identity),  # ColorMatrix1
    }
    body, directory = pixels, struct.pack("<H", len(tags))
    for tag, (kind, values) in tags.items():
        content = struct.pack(f"<{len(values)}{FORMATS[kind]}", *values)
        if len(content) > 4:
            body, content = body + content.ljust(len(content) + len(content) % 2), struct.pack("<I", 8 + len(body))
        directory += struct.pack("<HHI4s", tag, kind, len(values) // (2 if kind == SIGNED_FRACTION else 1), content)
    return struct.pack("<2sHI", b"II", 42, 8 + len(body)) + body + directory + bytes(4)


def first_start(driver: Driver) -> dict[Measure, float]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        picture, settings = Path(folder, "picture.dng"), Path(folder, "darktablerc")
        picture.write_bytes(raw_picture())
        core = ["--core", "--configdir", folder, "--conf", "opencl=TRUE", "-d", "opencl", "-d", "perf"]

        def export(name: str) -> str:
            return run(driver, f"{folder}/{name}", "darktable-cli", picture, f"{folder}/{name}.ppm", *core)

        # darktable notes a CPU device as disabled when it first meets it, and builds nothing.
        export("without")
        enabled = re.sub(
            r"(?m)^(cldevice_v4_[^=]*)(?<!_building)=(\d+ .*)", r"\1=0 0 0 16 16 128 0 0 1.0 1.0", settings.read_text()
        )
        settings.write_text(enabled)
        start = time.perf_counter()
        log = export("with")
        seconds = time.perf_counter() - start
    if "`demosaic' on GPU" not in log:
        sys.exit(f"darktable did not use OpenCL on {driver.name}: {log[-3000:]}")
    return {Measure("darktable, from empty caches to one picture", "s", target=3): seconds}
