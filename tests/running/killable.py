"""The command line, killed at a chosen step. Imported once, then forked for each kill."""

import os
import signal
import sys
from importlib import import_module

from nerfwatch.cli import main

# Done here, this is not repeated for each kill.
for module in (
    "anyio._backends._asyncio",
    "filelock",
    "genai_prices.data",
    "httpcore2",
    "nerfwatch.grading.number",
    "nerfwatch.jobs.compare.comparison",
    "nerfwatch.providers.api.model",
    "nerfwatch.questions.reading",
    "nerfwatch.report.compare.terminal",
    "scipy.optimize",
    "scipy.special",
    "typer._adapters",
):
    import_module(module)

_WATCHED = ("writer.py", "files.py", "buyer.py", "line.py", "sampler.py", "comparison.py")


def run_until(arguments, folder, environment, moment, count):
    """A step is any line or return in the code that buys or records."""

    def step(frame, event, argument):
        count.value += 1
        if count.value == moment:
            os.kill(os.getpid(), signal.SIGKILL)
        return step

    def on_call(frame, event, argument):
        return step if frame.f_code.co_filename.endswith(_WATCHED) else None

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.settrace(on_call)
    main(arguments)
