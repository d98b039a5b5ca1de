"""A live comparison from Python."""

import json
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nerfwatch.errors import NerfwatchError
from nerfwatch.grading import GIVEN_GRADERS
from nerfwatch.jobs.compare import OPTIONS, Compared, compare_as_given
from nerfwatch.programs.functions import GivenFunction
from nerfwatch.providers import error_line
from nerfwatch.providers.program import FUNCTION, GIVEN_ARMS
from nerfwatch.report.compare.terminal import as_text, write_beside_verdict
from nerfwatch.sampling import say
from nerfwatch.verdicts.compare import Comparison

Model = str | Callable[..., Any]
_REPEATABLE = ("price", "from_", "metric", "baseline_source", "candidate_source")
_WAKE_SECONDS = 0.05  # On Windows, and in some notebooks, an interrupt does not end a wait.


@dataclass(frozen=True, repr=False)
class LiveComparison(Comparison):
    """The worst candidate's result, as in the command's JSON. It prints as the verdict in words."""

    comparisons: list[Comparison]
    recommended: str | None
    """The cheapest candidate that is shown to be no worse."""
    notes: list[str]
    text: str

    def __repr__(self) -> str:
        return self.text


def run_comparison(baseline: Model, *candidates: Model, **options: Any) -> LiveComparison:
    """Compare as `nerfwatch compare` does. It blocks, and also works inside an event loop.

    Each model, the `judge` and the `grader` is a name or a function, plain or async. A model is
    called with the question, and a grader with `(reply, question)`. `questions` is a file, or a
    list of its rows as dicts.

    Options are the command's: `max_spend=2` is `--max-spend 2`, and `from_=` is `--from`. A list
    repeats its option, and a tuple is joined with commas.
    """
    __tracebackhide__ = True
    details, interrupted = bool(options.pop("details", False)), threading.Event()
    with ExitStack() as stack:
        passed = _Passed(stack, interrupted)
        names = [passed.model(model) for model in (baseline, *candidates)]
        if judge := options.get("judge"):
            options["judge"] = passed.model(judge)
        if grader := options.get("grader"):
            options["grader"] = passed.grader(grader)
        rows = options.get("questions")
        if isinstance(rows, list) and all(isinstance(row, Mapping) for row in rows):
            options["questions"] = passed.questions(rows)
        given = {name: _as_typed(name, v) for name, v in options.items() if v is not None}
        files = {form: given.pop(form, None) for form in ("markdown", "junit")}
        try:
            compared = _on_its_own_thread(names, given, interrupted)
        except Exception as error:
            cause = error.cause if isinstance(error, NerfwatchError) else None
            raise NerfwatchError(error_line(error), cause) from None
    write_beside_verdict(compared, details, **files)
    return LiveComparison(
        **vars(compared.worst),
        comparisons=compared.results,
        recommended=compared.recommended,
        notes=compared.notes,
        text=as_text(compared, details),
    )


class _Passed:
    """Names for what was passed as an object, which last as long as the `stack`."""

    def __init__(self, stack: ExitStack, interrupted: threading.Event) -> None:
        self._stack, self._interrupted = stack, interrupted

    def model(self, model: Model) -> str:
        if isinstance(model, str):
            return model
        if not callable(model):
            raise NerfwatchError(f"A model is a name or a function, not {type(model).__name__}.")
        name = getattr(model, "__name__", type(model).__name__).strip("<>")
        return self._named(GIVEN_ARMS, FUNCTION + name, model)

    def grader(self, grader: Model) -> str:
        # Not under its own name, so that a mended grader takes over the replies of an open run.
        return self._named(GIVEN_GRADERS, "python/function", grader) if callable(grader) else grader

    def questions(self, rows: Sequence[Mapping[str, Any]]) -> Path:
        path = Path(self._stack.enter_context(TemporaryDirectory()), "questions.jsonl")
        path.write_text("".join(json.dumps(dict(row), default=str) + "\n" for row in rows), "utf-8")
        return path

    def _named(
        self, names: dict[str, GivenFunction], wanted: str, function: Callable[..., Any]
    ) -> str:
        given = GivenFunction.of(function, self._interrupted)
        choices = (f"{wanted}-{number}" if number > 1 else wanted for number in count(1))
        name = next(name for name in choices if names.setdefault(name, given) is given)
        self._stack.callback(names.pop, name)
        return name


def _on_its_own_thread(
    names: Sequence[str], given: Mapping[str, Any], interrupted: threading.Event
) -> Compared:
    """The caller's thread may be running an event loop, and a run needs one of its own."""
    future: Future[Compared] = Future()

    def compare() -> None:
        try:
            future.set_result(compare_as_given(names, given, interrupted))
        except BaseException as error:
            future.set_exception(error)

    def finish() -> None:
        while not future.done():
            wait([future], _WAKE_SECONDS)

    with _interruptible():
        try:
            threading.Thread(target=compare, daemon=True).start()
            finish()
        except BaseException:
            interrupted.set()
            say("Waiting for the calls in flight, which are paid for. Interrupt again to leave.")
            finish()
            raise
    return future.result()


@contextmanager
def _interruptible() -> Iterator[None]:
    """Under `asyncio.run`, Ctrl-C only cancels a task, which a call that blocks never notices."""
    before = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(before):
        yield
        return
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _as_typed(name: str, given: object) -> Any:
    """An option's value as a user would type it: a text, or a list of them if it is repeatable."""
    known = (*OPTIONS, "markdown", "junit")
    if name not in known:
        close = ", ".join(sorted(get_close_matches(_flag(name), list(map(_flag, known)))))
        hint = f" (Possible options: {close})" if close else ""
        raise NerfwatchError(f"No such option: {_flag(name)}{hint} See --help.")
    values = given if isinstance(given, list) else [given]
    texts = [",".join(map(str, each)) if isinstance(each, tuple) else str(each) for each in values]
    if name in _REPEATABLE:
        return texts
    return texts[-1] if texts else None


def _flag(name: str) -> str:
    return "--" + name.strip("_").replace("_", "-")
