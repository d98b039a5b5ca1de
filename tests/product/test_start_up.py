"""What few users need stays out of everyone's start-up."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import spawn
from report.results import write_comparison

RARELY_NEEDED = ("fastexcel", "cryptography", "sympy", "inspect_ai", "botocore", "google.auth")


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("--help", 0),
        ("status", 3),
        ("compare old new --from results.csv", 1),
        ("questions show questions.csv --grader number", 0),
    ],
)
def test_a_common_command_loads_no_library_that_few_need(cli, command, status):
    shutil.copytree(Path(__file__).with_name("ledger-format-1"), ".", dirs_exist_ok=True)
    write_comparison({"old": 38, "new": 8})
    process = spawn(command, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    out, err = process.communicate()
    loaded = set(re.findall(r"^import time:.*\| +(\S+)$", err, re.MULTILINE))
    assert process.returncode == status and "nerfwatch.cli" in loaded, out
    assert not loaded.intersection(RARELY_NEEDED)
