"""What every service that nerfwatch accepts must do, streamed and not."""

import json

import pytest
from harness import KEY
from mock_server import CLOUD_TOKEN, Answer

from nerfwatch.errors import Cause, RunStopped
from nerfwatch.providers import CallFailed
from nerfwatch.providers.api.services import SERVICES
from nerfwatch.records import Failure, Usage

# The models of the services that speak more than one protocol, or read a model's name.
NAMES = {
    "anthropic": ["claude-sonnet-4-6"],
    "google": ["gemini-2.5-flash"],
    "openai": ["gpt-4o", "gpt-5-pro"],
}
MODELS = [
    f"{service}/{name}"
    for service in [*SERVICES, "openai-api/mock"]
    for name in NAMES.get(service.partition("/")[0], ["model"])
]
pytestmark = [
    pytest.mark.parametrize("model", MODELS),
    pytest.mark.parametrize("streamed", [True, False], ids=["streamed", "whole"]),
]


@pytest.fixture
def given(attempts, services, model, streamed):
    """The result of one attempt for each scripted answer. Each must take one request."""

    def run(*answers, **settings):
        before = len(services.asked)
        services.script = lambda asked: answers[asked.number - before]
        results = attempts(model, len(answers), extra_body={"stream": streamed}, **settings)
        assert len(services.asked) == before + len(answers)
        return results

    return run


def test_a_reply_is_read_whole_and_only_a_good_ending_is_graded(given, services, streamed):
    counts = {"input_tokens": 50, "cached_tokens": 30, "output_tokens": 40, "reasoning_tokens": 25}
    chat = [("system", "Be brief."), ("user", "One"), ("assistant", "Two"), ("user", "Three")]
    good = Answer("ANSWER: 2 ✓", model="served-2027", **counts)
    endings = ("length", "refusal", "error", "abort", "MALFORMED_RESPONSE", "pause_turn", "new")
    others = [Answer("ANSWER: 2", stop=stop) for stop in endings]
    reply, cut_off, refused, *unknown = given(good, *others, chat=chat, max_tokens=777)

    assert (reply.text, reply.stop_reason) == (good.text, "stop")
    assert (reply.served_model, reply.usage) == ("served-2027", Usage(50, 40, 25, 30))
    assert (reply.reply_id, reply.request_id) == (good.id, f"req-{good.id}")
    assert (reply.first_token is not None) == streamed
    assert (cut_off.stop_reason, refused.stop_reason) == ("max_tokens", "refusal")
    assert {(each.code, each.billed) for each in unknown} == {(Failure.BROKEN_REPLY, True)}
    asked = services.asked[0]
    assert all(words in str(asked.body) for words in ("777", "Be brief.", "One", "Two", "Three"))
    assert "background" not in asked.body
    assert KEY in str(asked.headers) or CLOUD_TOKEN in str(asked.headers)


def test_a_failure_is_one_request_with_its_code_and_never_a_reply(given, streamed):
    overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}
    cases = [
        (Answer(status=429, headers={"retry-after": "7"}), Failure.RATE_LIMITED, False),
        (Answer(status=500), Failure.SERVER_ERROR, False),
        (Answer(status=504), Failure.TIMED_OUT, True),
        (Answer(status=400), Failure.BAD_REQUEST, False),
        (Answer("prompt is too long", 400), Failure.PROMPT_TOO_LONG, False),
        (Answer("ANSWER: 2", cut=True), Failure.BROKEN_REPLY, True),
        (Answer(body="<html>Welcome</html>"), Failure.BROKEN_REPLY, True),
        (Answer(body="[]"), Failure.BROKEN_REPLY, True),
    ]
    if streamed:
        edits = [
            (lambda events: [overloaded], Failure.SERVER_ERROR),
            (lambda events: [*events[:-1], overloaded], Failure.BROKEN_REPLY),
            (lambda events: events[: len(events) // 2 + len(events) % 2], Failure.BROKEN_REPLY),
            (lambda events: [], Failure.BROKEN_REPLY),
        ]
        cases += [(Answer("ANSWER: 2", edit=edit), code, True) for edit, code in edits]
    failures = given(*(answer for answer, _, _ in cases))
    assert all(isinstance(each, CallFailed) for each in failures), failures
    assert [(each.code, each.billed) for each in failures] == [case[1:] for case in cases]
    assert failures[0].retry_after == 7


def test_a_refused_key_or_a_redirect_stops_the_run_and_shows_no_key(given, services):
    with pytest.raises(RunStopped) as stopped:
        given(Answer(f"Wrong key: {KEY}", 401))
    assert stopped.value.cause is Cause.KEY
    assert KEY not in str(stopped.value)
    with pytest.raises(RunStopped, match="has moved"):
        given(Answer(status=307, headers={"location": f"{services.url}/v2/chat/completions"}))
    assert len(services.asked) == 2


def test_tools_are_sent_and_their_calls_are_read(given, services):
    tool = {"name": "math.add", "parameters": {"type": "object", "required": ["left"]}}
    chat = [("tools", json.dumps([{"type": "function", "function": tool}])), ("user", "Add.")]
    calls = [("math_add", {"left": 1, "note": "é"}), ("math_add", {}), ("unoffered", {"a": [1]})]
    reply, cut_off = given(Answer(calls=calls), Answer(calls=calls, stop="length"), chat=chat)
    assert (reply.stop_reason, cut_off.stop_reason) == ("stop", "max_tokens")
    assert [(call.name, call.arguments) for call in reply.tool_calls] == [
        (name.replace("_", "."), arguments) for name, arguments in calls
    ]
    sent = json.dumps(services.asked[0].body["tools"])
    assert '"name": "math_add"' in sent
    assert json.dumps(tool["parameters"]) in sent
