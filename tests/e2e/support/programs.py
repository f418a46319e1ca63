"""What is asked of the programs and libraries that the build makes."""

import re
import subprocess


def expect_passed(process):
    report = process.stdout + process.stderr
    assert process.returncode == 0, process.describe()
    assert re.search(r"\[  PASSED  \] [1-9]", report), report


def exports(library):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return {line.split()[-1] for line in listing.splitlines() if "@" in line}
