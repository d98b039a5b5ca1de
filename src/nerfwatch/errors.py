"""The errors that users see. Each is one line that names the cause and the next step."""


class NerfwatchError(Exception):
    """Bad usage or input, or anything else that the user has to put right."""


class RunStopped(NerfwatchError):
    """A run cannot go on for now. What it bought is kept, and the same command resumes it."""
