"""Did this model get worse, or is that noise?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"
__all__ = [
    "NerfwatchError",
    "compare",
    "grade",
    "monitor",
    "read_samples",
    "run_comparison",
    "verify",
]

if TYPE_CHECKING:
    from nerfwatch.errors import NerfwatchError
    from nerfwatch.grading import grade
    from nerfwatch.interchange.results import read_samples
    from nerfwatch.live import run_comparison
    from nerfwatch.verdicts.compare.verdict import compare
    from nerfwatch.verdicts.verify.verdict import verify
    from nerfwatch.verdicts.watch.verdict import monitor

# Loaded on first use, so that the command line starts at once.
_HOMES = {
    "NerfwatchError": "errors",
    "compare": "verdicts.compare.verdict",
    "grade": "grading",
    "monitor": "verdicts.watch.verdict",
    "read_samples": "interchange.results",
    "run_comparison": "live",
    "verify": "verdicts.verify.verdict",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nerfwatch' has no attribute {name!r}")
    return getattr(import_module(f"nerfwatch.{_HOMES[name]}"), name)
