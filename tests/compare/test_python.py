import asyncio
import functools
import json
import signal
import threading
import time
import types

import pytest
from harness import GOOD, records, run_files

import nerfwatch
from nerfwatch.programs.function_hash import function_hash
from nerfwatch.testing import assert_no_regression

ROWS = [{"id": f"q{i}", "question": f"Double {i}", "answer": str(2 * i)} for i in range(12)]
TERMS = {"questions": ROWS, "grader": "exact", "max_drop": 50}
pytestmark = pytest.mark.usefixtures("cli")


def double(question):
    return str(2 * int(question.split()[1]))


async def double_later(question):
    await asyncio.sleep(0)
    return double(question)


def test_functions_compare_inside_a_running_loop():
    async def grade(reply, question):
        return {"right": reply.text == question.target, "short": len(reply.text) < 3}

    async def notebook():
        options = TERMS | {"grader": grade, "max_drop": 90}
        return nerfwatch.run_comparison(double, double_later, lambda _: "no", **options)

    result = asyncio.run(notebook())
    assert (result.verdict, result.candidate, result.metric) == ("regression", "lambda", "right")
    assert result.recommended == "double_later"
    assert str(result).startswith("double_later ")


def test_the_assertion_takes_functions_and_returns_the_result():
    assert assert_no_regression(double, lambda q: double_later(q), **TERMS).drop.estimate == 0
    with pytest.raises(AssertionError, match="Regression: lambda passes 0%"):
        assert_no_regression(double, lambda _: "no", **TERMS)


def test_a_function_can_be_the_judge():
    def judge(prompt):
        return "A" if prompt.count('Reply A: "1') else "B" if 'Reply B: "1' in prompt else "TIE"

    options = TERMS | {"grader": "pairwise", "judge": judge}
    assert nerfwatch.run_comparison(lambda _: "1", lambda _: "2", **options).judge.losses == 10


def test_a_graders_crash_names_its_line_and_its_mending_buys_nothing_twice(server):
    options = {"questions": "questions.csv", "price": (1, 2), "max_drop": 50, "concurrency": 1}
    with pytest.raises(nerfwatch.NerfwatchError, match=r"test_python.py, line \d+.*ZeroDivision"):
        nerfwatch.run_comparison(GOOD, GOOD, grader=lambda reply, question: 1 / 0, **options)
    result = nerfwatch.run_comparison(GOOD, GOOD, grader=lambda reply, question: True, **options)
    assert (result.verdict, result.calls) == ("not-detected", len(server.asked))


def test_a_misspelled_metric_stops_at_the_first_reply():
    options = TERMS | {"grader": lambda *_: {"right": True}, "metric": "rigth", "concurrency": 1}
    with pytest.raises(nerfwatch.NerfwatchError, match='one of "right"'):
        nerfwatch.run_comparison(double, double_later, **options)
    assert len(records()) == 1


def test_an_interrupt_stops_the_spending_even_under_asyncio_run():
    calls = []

    def slow(question):
        calls.append(question)
        if len(calls) == 3:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.3)
        return double(question)

    async def notebook():
        nerfwatch.run_comparison(slow, slow, **TERMS, concurrency=1)

    with pytest.raises(KeyboardInterrupt):
        asyncio.run(notebook())
    assert len(calls) == len(records()) == 3


def test_an_open_run_resumes_only_for_the_same_functions():
    def saying(word):
        return lambda _: word

    def crash(reply, question):
        raise ValueError

    for word, runs in (("a", 1), ("a", 1), ("b", 2)):
        with pytest.raises(nerfwatch.NerfwatchError):
            nerfwatch.run_comparison(double, saying(word), **TERMS | {"grader": crash})
        assert len(run_files()) == runs


def made(source, **names):
    exec(source, names := {"json": json, "functools": functools, "__name__": "cell", **names})
    return names["f"]


@pytest.mark.parametrize(
    "source",
    [
        "f = lambda q: q + 'X'",
        "f = lambda q, end='X': q + end",
        "END = 'X'\nf = lambda q: [q + END for _ in 'a']",
        "g = lambda: 'X'\nf = lambda q: json.dumps(g())",
        "f = (lambda end: lambda q: q + end)({'end': ['X']})",
        "f = functools.partial(lambda end, q: q + end, 'X')",
        "@functools.cache\ndef f(q): return 'X'",
        "class Bot:\n def ask(self, q): return self.end\nb = Bot()\nb.end = 'X'\nf = b.ask",
        "class Bot:\n def __call__(self, q): return self.g()\n def g(self): return 'X'\nf = Bot()",
        "app = module('app')\napp.END = 'X'\nf = lambda q: app.END",
        "app = module('app')\napp.END = 'X'\ng = lambda m: m.END\nf = lambda q: g(app)",
        "s = space(g=lambda: 'X')\nf = lambda q: s.g()",
    ],
)
def test_a_functions_hash_follows_all_that_it_refers_to(source):
    names = {"module": types.ModuleType, "space": types.SimpleNamespace}
    first, again, other = (function_hash(made(source.replace("X", x), **names)) for x in "aab")
    assert first == again != other


def test_a_function_that_cannot_be_read_is_never_taken_for_another():
    function = made("f = lambda q: lock", lock=threading.Lock())
    assert function_hash(function) != function_hash(function)
