import json
import sys
from pathlib import Path

import pytest
from graded import COMPARE, verdicts, write_rows
from harness import GOOD, KEY, PROTOCOLS, everything_written, records
from mock_server import Answer

from nerfwatch.grading import grade
from nerfwatch.providers import Arm, provider_of
from nerfwatch.providers.api.chat import ChatWire
from nerfwatch.questions import read_questions, render, write_questions
from nerfwatch.records import ToolCall

ADD = {
    "name": "math.add",
    "parameters": {"type": "dict", "properties": {"type": {"type": "float"}}},
}
LOOKUP = {"id": "c1", "function": {"name": "math.add", "arguments": '{"n": 1}'}}
HISTORY = [
    {"role": "user", "content": "What is 1 + 1?"},
    {"role": "assistant", "content": None, "tool_calls": [LOOKUP, LOOKUP | {"id": "c2"}]},
    {"role": "tool", "tool_call_id": "c1", "content": "two"},
    {"role": "tool", "tool_call_id": "c2", "content": "deux"},
]


def calling(n):
    return {"function": [ADD], "answer": {"name": "math.add", "arguments": {"n": n}}}


def test_wrong_arguments_are_a_regression_and_calls_stay_private(cli, server):
    server.script = lambda a: Answer(
        calls=[("math_add", {"n": a.question} | ({"secret": KEY} if "bad" in a.model else {}))]
    )
    write_rows(12, calling)
    result = cli(f"{COMPARE} --json")
    assert (result.code, result.json["verdict"]) == (1, "regression")
    sent = server.asked[0].body["tools"][0]["function"]["parameters"]
    assert sent == {"type": "object", "properties": {"type": {"type": "number"}}}
    Path("q.jsonl").unlink()
    assert "math.add" not in everything_written(private=False)
    assert '"secret":"[hidden]"' in everything_written()


@pytest.mark.parametrize(
    ("target", "made", "passes"),
    [
        ({"name": "f", "arguments": {"a": 1.0, "b": 2}}, [("f", {"b": 2, "a": 1})], True),
        ({"name": "f", "arguments": {"a": 1}}, [("f", {"a": True})], False),
        ({"name": "f", "arguments": {}}, [("f", "{broken")], False),
        ({"name": "f", "arguments": {}}, [("f", {}), ("f", {})], False),
        (
            [{"name": "f"}, {"name": "f", "arguments": {"a": 1}}],
            [("f", {"a": 1}), ("f", {"a": 2})],
            True,
        ),
        ([{"name": "f"}, {"name": "g"}], [("g", {})], False),
        ([], [], True),
        ([], [("f", {})], False),
    ],
)
def test_the_calls_must_be_the_keys_and_no_others(target, made, passes):
    calls = [ToolCall(*each) for each in made]
    assert grade("Well.", target, "tool-call", tool_calls=calls).correct is passes


def test_silence_is_not_a_decision_to_call_nothing():
    assert not grade("", [], "tool-call").correct


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"answer": {"name": "math.add", "args": {}}}, "is not a tool call"),
        ({"answer": {"name": "other"}}, "not among its tools"),
        ({"question": [*HISTORY[:3], HISTORY[0]]}, "no result"),
        ({"question": [HISTORY[0], HISTORY[2]]}, "for no call"),
        ({"function": [ADD, ADD | {"name": "math_add"}]}, "cannot tell apart"),
    ],
)
def test_what_no_api_would_take_or_no_reply_could_pass_is_refused(cli, server, row, words):
    write_rows(2, lambda n: calling(n) | row)
    assert cli(COMPARE).refused(words)


@pytest.mark.parametrize(
    ("model", "results"),
    [
        (GOOD, '{"role": "tool", "tool_call_id": "c2", "content": "deux"}]'),
        ("openai/gpt-5", '{"type": "function_call_output", "call_id": "c2", "output": "deux"}]'),
        (PROTOCOLS[2], '"two"}, {"type": "tool_result", "tool_use_id": "c2", "content": "deux"}]'),
        ("google/gemini-3-flash", '{"name": "math_add", "response": {"output": "deux"}}}]'),
    ],
)
def test_tool_messages_are_sent_and_survive_being_stored(cli, server, model, results):
    write_rows(1, lambda n: {"question": HISTORY, "tools": [ADD], "answer": []})
    questions = read_questions("q.jsonl")
    write_questions("kept.jsonl", questions, canary="nerfwatch:1")
    assert read_questions("kept.jsonl") == questions
    chat = [(turn.role, turn.content) for turn in render(questions[0])]
    provider = provider_of(Arm(model=model))
    body = json.dumps(provider.body(chat))
    assert results in body
    assert "math.add" not in body


def test_tools_count_in_a_calls_reserve(cli, server):
    write_rows(1, lambda n: calling(n) | {"function": [ADD | {"description": "word " * 20_000}]})
    assert cli(f"{COMPARE} --max-spend 0.09").refused("one call alone can cost $0.1")


def test_calls_that_a_server_streams_under_one_index_stay_apart():
    wire, whole = ChatWire("m"), {}
    for name in "fg":
        part = {"index": 0, "id": name, "function": {"name": name, "arguments": {"a": 1}}}
        wire.gather(
            whole, {"choices": [{"delta": {"tool_calls": [part]}, "finish_reason": "stop"}]}
        )
    assert wire.read(whole).tool_calls == (ToolCall("f", {"a": 1}), ToolCall("g", {"a": 1}))


AGENT = """
import json, sys
def old(question): return {"scores": {"done": True, "thrift": 0.8}}
def new(question): return {"text": "", "scores": {"done": True, "thrift": 0.1}}
if __name__ == "__main__":
    asked = json.load(sys.stdin)
    call = {"name": asked["tools"][0]["function"]["name"], "arguments": {"n": 1}}
    print("nerfwatch-result", json.dumps({"tool_calls": [call]}), file=sys.stderr)
def caller(question, tools): return {"tool_calls": [{"name": "math.add", "arguments": '{"n": 1}'}]}
"""


def test_an_agent_is_gated_on_its_own_scores(cli, server):
    Path("agent.py").write_text(AGENT, "utf-8")
    write_rows(30, lambda n: {})
    terms = "--price 0,0 --questions q.jsonl --grader reported --concurrency 1"
    result = cli(f"compare python/agent.py:old python/agent.py:new {terms} --json")
    assert (result.code, verdicts(result)["thrift"]) == (1, "regression")
    assert cli(f"compare python/agent.py:old {GOOD} {terms}").refused("is a model")


def test_a_program_gets_the_tools_and_returns_its_calls(cli):
    Path("agent.py").write_text(AGENT, "utf-8")
    write_rows(1, calling)
    arms = f"python/agent.py:caller 'command/{Path(sys.executable).as_posix()} agent.py'"
    cli(f"compare {arms} --price 0,0 --questions q.jsonl --max-rounds 1")
    assert [sample["correct"] for sample in records()] == [True] * 3


@pytest.mark.parametrize(
    "arguments", ['{"n": ', '{"n": ' + "[" * 600 + "]" * 600 + "}", '{"n": "\\ud83d"}']
)
def test_arguments_that_are_broken_are_a_wrong_answer(cli, server, arguments):
    server.script = lambda asked: Answer(calls=[("math_add", arguments)])
    write_rows(1, calling)
    cli(f"{COMPARE} --max-rounds 1")
    assert [(each["outcome"], each["correct"]) for each in records()] == [("ok", False)] * 3
