"""The drivers that a benchmark compares. The last one named is the subject, and the others are its peers."""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Driver:
    name: str
    vendors: Path

    @staticmethod
    def parse(text: str) -> "Driver":
        name, _, vendors = text.partition("=")
        if not vendors or not Path(vendors).is_dir():
            raise argparse.ArgumentTypeError(f"{text} is not NAME=FOLDER, with a folder of .icd files")
        return Driver(name, Path(vendors).resolve())

    def environment(self, cache: str, *, has_cxx: bool = True) -> dict[str, str]:
        """For a process that sees this driver alone, and keeps its kernel cache under `cache`.

        `has_cxx` says that the program loads the C++ library before the driver.
        """
        environment = {name: value for name, value in os.environ.items() if name != "AMDOCL_CACHE_DIR"}
        environment.update(OCL_ICD_VENDORS=str(self.vendors), XDG_CACHE_HOME=cache)
        # A conda-forge driver does not load once the system's older C++ library is in the process.
        prefix = (self.vendors / "../../..").resolve()
        if has_cxx and (prefix / "conda-meta").exists() and (prefix / "lib/libstdc++.so.6").exists():
            environment["LD_PRELOAD"] = str(prefix / "lib/libstdc++.so.6")
        return environment


def add_drivers_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("peers", nargs="+", type=Driver.parse, metavar="PEER=VENDORS_FOLDER")
    parser.add_argument("subject", type=Driver.parse, metavar="SUBJECT=VENDORS_FOLDER")
