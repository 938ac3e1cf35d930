"""The runner, on a script that behaves like a CTS binary."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SUITE = r"""#!/bin/sh
say() { echo "{\"results\": {\"$1\": \"$2\"}}" > "$CL_CONFORMANCE_RESULTS_FILENAME"; }
[ "$1" = --list ] || echo "$1" >> runs
case $1 in
    --list) printf '\t%s\n' passes skips fails dies_at_exit hangs says_nothing ;;
    passes) say $1 pass ;;
    skips) say $1 skip ;;
    fails) say $1 fail; exit 1 ;;
    dies_at_exit) say $1 pass; kill -KILL $$ ;;
    hangs) exec sleep 60 ;;
esac
"""


class RunnerTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "test_toy").write_text(SUITE)
        (self.folder / "test_toy").chmod(0o755)

    def cts(self, *words):
        (self.folder / "runs").write_text("")
        places = [self.folder, "--vendors", self.folder, "--results", self.folder / "results"]
        command = [sys.executable, Path(__file__).with_name("run.py"), *places, *words]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return done, sorted((self.folder / "runs").read_text().split())

    def test_each_outcome_is_told_apart(self):
        done, _ = self.cts("--jobs", "6", "--timeout", "3")
        self.assertEqual(done.returncode, 1)
        self.assertIn("| `toy` | 1 | 1 | 2 | 1 | 1 | `fails`, `dies_at_exit`, `hangs`, `says_nothing` |", done.stdout)

    def test_resuming_and_retrying_leave_out_what_is_settled(self):
        self.assertEqual(self.cts("toy/passes")[0].returncode, 0)
        self.assertEqual(self.cts("toy/*s", "-x", "*/hangs", "--resume")[1], ["fails", "skips"])
        self.assertEqual(self.cts("toy/*s", "-x", "*/hangs", "--retry")[1], ["fails"])
        self.assertEqual(self.cts("toy/passes", "--resume", "--wimpy")[1], ["passes"])
        done, ran = self.cts("--table")
        self.assertEqual(ran, [])
        self.assertIn("Not run: 3 sub-tests.", done.stdout)

    def test_a_pattern_that_matches_nothing_is_an_error(self):
        done, ran = self.cts("toy/passes", "tyo")
        self.assertEqual((done.returncode, ran), (1, []))
        self.assertIn("matches tyo", done.stderr)
