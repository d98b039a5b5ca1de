"""An assertion for pytest and other test runners."""

import subprocess
import sys

from nerfwatch.cli.output import FINE, USAGE
from nerfwatch.errors import NerfwatchError


def assert_no_regression(baseline: str, *candidates: str, **options: object) -> None:
    """Run `nerfwatch compare`, and fail with its verdict unless every candidate passes.

    Options are the command's: `max_spend=2` is `--max-spend 2`, and `from_=` is `--from`. A list
    repeats its option, and a tuple is joined with commas. An inconclusive comparison fails.
    """
    __tracebackhide__ = True
    words = [baseline, *candidates]
    for name, given in options.items():
        if given is None:
            continue
        for value in given if isinstance(given, list) else [given]:
            text = ",".join(map(str, value)) if isinstance(value, tuple) else value
            words.append(f"--{name.strip('_').replace('_', '-')}={text}")
    # A process of its own, so that it also works inside a test that has an event loop.
    command = [sys.executable, "-X", "utf8", "-m", "nerfwatch", "compare", *words]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if done.returncode == USAGE:
        raise NerfwatchError(done.stderr.strip().splitlines()[-1])
    if done.returncode != FINE:
        raise AssertionError(done.stdout.strip())
