"""The command line, killed at a chosen step. Imported once, then forked for each kill."""

import os
import signal
import sys

import openai.resources.chat  # noqa: F401

import nerfwatch.providers.inspect_layer  # noqa: F401
from nerfwatch.cli import main

_WATCHED = ("writer.py", "files.py", "buyer.py", "sampler.py", "comparison.py")


def run_until(arguments, folder, environment, moment, count):
    """A step is any call or return in the code that buys or records."""

    def step(frame, event, argument):
        if frame.f_code.co_filename.endswith(_WATCHED):
            count.value += 1
            if count.value == moment:
                os.kill(os.getpid(), signal.SIGKILL)

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.setprofile(step)
    main(arguments)
