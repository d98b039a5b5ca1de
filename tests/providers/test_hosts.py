"""What particular hosts do, by their own documentation, source and bug reports."""

import json
import random

import anyio
import pytest
from harness import GOOD, PROTOCOLS
from mock_server import Answer, right

from nerfwatch.errors import Cause, RunStopped
from nerfwatch.providers import Arm, CallFailed, provider_of
from nerfwatch.records import Failure, Reply, Usage

_, GPT, CLAUDE, GEMINI = PROTOCOLS
ROUTED, BEDROCK = "openrouter/qwen/qwen3", "anthropic/bedrock/us.anthropic.claude-sonnet-4-6"
COUNTS = {"prompt_tokens": 20, "completion_tokens": 10}


@pytest.fixture
def given(attempts, services):
    def run(answer, model=GOOD, **settings):
        services.script = lambda asked: answer
        return attempts(model, **settings)[0]

    return run


def error(status, message, **more):
    return Answer(status=status, body=json.dumps({"error": {"message": message, **more}}))


def quota(name):
    return error(429, "You exceeded your quota", details=[{"violations": [{"quotaId": name}]}])


@pytest.mark.parametrize("model", [GOOD, "openai/gpt-5.2", GEMINI])
def test_log_probabilities_are_sorted_and_hold_only_real_values(given, model):
    sent = {"b": -2.0, "unknown": -9999.0, "a": -0.25, "null": None, "nan": float("nan")}
    answer = Answer("a b", logprobs=sent)
    assert list(given(answer, model, logprobs=True).logprobs.items()) == [("a", -0.25), ("b", -2)]
    assert given(answer, model).logprobs is None


@pytest.mark.parametrize("model", PROTOCOLS)
def test_a_host_with_no_log_probabilities_still_answers(given, model):
    reply = given(Answer("a"), model, logprobs=True)
    assert (reply.text, reply.logprobs) == ("a", None)


@pytest.mark.parametrize(
    ("model", "field", "refusal"),
    [
        (GOOD, "logprobs", error(400, "`logprobs` is not supported with this model")),
        (GEMINI, "responseLogprobs", error(400, "Logprobs is not enabled for this model")),
        (ROUTED, "logprobs", error(404, "None found that can handle the requested parameters")),
        (GPT, "stream", error(400, "You must be verified to stream this model", param="stream")),
        (GOOD, "stream_options", error(422, "Extra inputs are not permitted: stream_options")),
        ("vllm/m", "max_tokens", error(400, "The context is 8192; 16000 are for the completion")),
    ],
)
def test_what_a_host_refuses_and_a_call_can_do_without_is_left_out_of_the_retry(
    attempts, services, model, field, refusal
):
    services.script = lambda asked: refusal if f"'{field}'" in str(asked.body) else right(asked)
    first, second, third = attempts(model, 3, logprobs=True)
    assert (first.retry, first.billed, first.code.may_depend_on_reply) == (True, False, False)
    assert second.text == third.text == "ANSWER: 2"
    assert len(services.asked) == 3


@pytest.mark.parametrize(("model", "limit"), [(GOOD, 16_000), ("vllm/m", 9000)])
def test_a_limit_that_is_paid_for_or_was_chosen_is_kept_and_named(attempts, services, model, limit):
    said = "The maximum context length is 8192 tokens, and you asked for more in the completion"
    services.script = lambda asked: error(400, said)
    for failure in attempts(model, 2, max_tokens=limit):
        assert (failure.code, failure.retry) == (Failure.PROMPT_TOO_LONG, False)
        assert "--max-tokens" in failure.detail
    assert {asked.body["max_tokens"] for asked in services.asked} == {limit}


def test_a_server_that_counts_only_whole_replies_is_asked_for_those(attempts, services):
    services.script = lambda a: right(a, output_tokens=None if a.body.get("stream") else 10)
    assert [reply.usage for reply in attempts(GOOD, 2)] == [None, Usage(20, 10, 0)]


@pytest.mark.parametrize("model", [*PROTOCOLS, BEDROCK])
def test_the_first_token_is_timed_and_not_the_last(given, model):
    assert 0.05 <= given(Answer("Slow", delay=0.05, writing=0.6), model).first_token < 0.6


def test_a_router_names_its_host_and_its_bill(given):
    patch = {"provider": "Groq", "usage": COUNTS | {"cost": 0.004}}
    reply = given(Answer("a", fingerprint="fp_1", patch=patch), ROUTED)
    assert (reply.host, reply.billed, reply.system_fingerprint) == ("Groq", 0.004, "fp_1")


def test_openrouters_flagged_input_is_a_refusal_and_its_passing_402_a_wait(given):
    flagged = error(403, "Flagged", code=403, metadata={"flagged_input": "What is 1 + 1?"})
    assert given(flagged, ROUTED).stop_reason == "refusal"
    full = error(402, "Wait", code=402, metadata={"limit_source": "openrouter_in_flight_budget"})
    assert given(full, ROUTED).code is Failure.RATE_LIMITED


@pytest.mark.parametrize(
    ("answer", "model"),
    [
        (quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier"), GEMINI),
        (error(429, "Your prepayment credits are depleted."), GEMINI),
        (error(402, "Insufficient credits"), ROUTED),
        (error(403, "Budget", metadata={"limit_source": "openrouter_key_limit"}), ROUTED),
    ],
)
def test_a_spent_day_or_account_stops_the_run_at_once(given, answer, model):
    with pytest.raises(RunStopped) as stopped:
        given(answer, model)
    assert stopped.value.cause is Cause.CREDIT


def test_a_firewalls_page_is_not_the_models_refusal(given):
    with pytest.raises(RunStopped, match="denied access"):
        given(Answer(status=403, body="<h1>403 ERROR</h1>Request blocked. We can't connect."))


def test_a_spent_minute_does_not(given):
    minute = quota("GenerateRequestsPerMinutePerProjectPerModel")
    assert given(minute, GEMINI).code is Failure.RATE_LIMITED


def test_throttling_inside_a_bedrock_stream_is_a_wait(given):
    throttled = [{"exception": "throttlingException", "message": "Too many requests"}]
    assert given(Answer(edit=lambda events: throttled), BEDROCK).code is Failure.RATE_LIMITED


def test_every_token_that_is_billed_is_counted(given):
    def counted(model, **more):
        return given(Answer("a", patch={"usage": COUNTS | more}), model)

    assert counted("deepseek/deepseek-chat", prompt_cache_hit_tokens=16).usage.cached_tokens == 16
    written = counted(GOOD, prompt_tokens_details={"cache_write_tokens": 12})
    assert written.usage.cache_write_tokens == 12
    grok = counted("grok/grok-4", total_tokens=5030, cost_in_usd_ticks=5 * 10**9)
    assert (grok.usage.output_tokens, grok.billed) == (5010, 0.5)


@pytest.mark.parametrize(
    ("model", "most"),
    [
        ("grok/grok-4", 256_000),
        ("grok/grok-3-mini", 131_072),
        ("openrouter/x-ai/grok-4.7", 500_000),
        ("grok/unlisted", 2_000_000),
        ("grok/grok-3", 100),
        ("grok/grok-4-fast-non-reasoning", 100),
        ("groq/llama-3.3-70b", 100),
    ],
)
def test_only_its_context_bounds_a_grok_that_reasons(model, most):
    provider = provider_of(Arm(model=model, max_tokens=100))
    assert provider.most_tokens([("user", "?")]).output_tokens == most


def test_a_dearer_tier_that_a_project_chose_is_billed(given):
    assert given(Answer("a", patch={"service_tier": "default"}), GPT).billed is None
    at_list = (20 * 1.25 + 10 * 10) / 1e6
    assert given(Answer("a", patch={"service_tier": "priority"}), GPT).billed >= 2 * at_list


def test_a_prompt_that_ollama_shortened_is_never_graded(given):
    chat = [("user", "word " * 5000)]
    for tokens in (4096, 2050, 3000):
        failure = given(Answer("a", input_tokens=tokens), "ollama/qwen3", chat=chat)
        assert failure.code is Failure.PROMPT_TOO_LONG
        assert "OLLAMA_CONTEXT_LENGTH" in failure.detail
    assert given(Answer("a", input_tokens=5020), "ollama/qwen3", chat=chat).text == "a"
    history = [*chat, ("assistant", "Noted."), ("user", "What was the first word?")]
    last_turn_only = Answer("a", input_tokens=30)
    assert given(last_turn_only, "ollama/qwen3", chat=history).code is Failure.PROMPT_TOO_LONG


@pytest.mark.parametrize(("server_name", "connections"), [("llama.cpp", 3), ("uvicorn", 1)])
def test_a_connection_is_used_again_unless_llama_cpp_is_about_to_close_it(
    attempts, services, monkeypatch, server_name, connections
):
    opened, connect_tcp = [], anyio.connect_tcp

    async def counted(*address, **options):
        opened.append(address)
        return await connect_tcp(*address, **options)

    monkeypatch.setattr(anyio, "connect_tcp", counted)
    services.script = lambda asked: right(asked, headers={"server": server_name})
    assert [reply.text for reply in attempts(GOOD, 3)] == ["ANSWER: 2"] * 3
    assert len(opened) == connections


def test_ollama_is_asked_as_many_at_once_as_it_answers_and_its_ids_are_no_ids(given, monkeypatch):
    assert given(Answer("a", id="chatcmpl-417"), "ollama/qwen3").reply_id is None
    assert provider_of(Arm(model="ollama/qwen3")).most_at_once() == 1
    monkeypatch.setenv("OLLAMA_NUM_PARALLEL", "4")
    assert provider_of(Arm(model="ollama/qwen3")).most_at_once() == 4


def test_a_character_split_between_two_events_is_joined(given):
    assert given(Answer("\ud83d\ude00")).text == "😀"
    assert given(Answer("a\ud83d")).text == "a\ufffd"


def _damaged(value, rng):
    if isinstance(value, dict | list) and value and rng.random() < 0.8:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        copy = value.copy()
        copy[key] = _damaged(value[key], rng)
        return copy
    return rng.choice([None, -1, 1e400, True, "", "text", [], [None], {}, {"a": 1}])


@pytest.mark.parametrize("model", [*PROTOCOLS, ROUTED])
def test_a_damaged_stream_gives_a_reply_or_a_failure_and_never_a_crash(attempts, services, model):
    rng = random.Random(0)

    def edit(events):
        at = rng.choice([0, -1, -2, rng.randrange(len(events))])
        damaged = _damaged(events[at], rng)
        events[at] = damaged if isinstance(damaged, dict) else json.dumps(damaged)
        return events

    services.script = lambda asked: Answer("ANSWER: 2", logprobs={"A": -1.0}, edit=edit)
    results = attempts(model, 60, logprobs=True)
    assert {type(result) for result in results} == {Reply, CallFailed}
    assert all(isinstance(each.text, str) for each in results if isinstance(each, Reply))
