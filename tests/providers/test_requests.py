"""What is sent, to where and with which credentials, and what is refused before any call."""

import asyncio
import json
import sys
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import GOOD, KEY, PROTOCOLS, everything_written, records, write_questions
from mock_server import CLOUD_TOKEN, Answer, right

from nerfwatch.errors import NerfwatchError
from nerfwatch.files import content_hash
from nerfwatch.providers import Arm, connect, price_of, provider_of

_, GPT, CLAUDE, GEMINI = PROTOCOLS
BEDROCK = "anthropic/bedrock/us.anthropic.claude-sonnet-4-6"
NOW = datetime(2027, 1, 1, tzinfo=UTC)
SCHEMA = {"type": "object", "properties": {"answer": {"type": "integer"}}}
FORMAT = {"type": "json_schema", "json_schema": {"name": "sum", "schema": SCHEMA}}


def test_an_arm_is_sent_what_the_first_release_sent_and_keeps_its_context(services):
    """The file holds hashes of that release's own requests, and is never regenerated."""
    services.script = lambda asked: Answer("Four")
    chat = [("system", "S"), ("user", "U"), ("assistant", "A"), ("user", "Q")]

    async def sent(model, words):
        settings = dict(word.split("=") for word in words.split())
        connection = await connect(Arm(model=model, **settings))
        reply = await connection.ask(chat)
        await connection.close()
        return reply.context

    async def check(old):
        for words, context in reversed(old["contexts"].items()):
            assert await sent(old["model"], words) == context, (old["model"], words)
        plain = services.asked[-1]
        body = {key: value for key, value in plain.body.items() if not key.startswith("stream")}
        assert content_hash(body)[:12] == old["chat"], old["model"]
        path = plain.path.replace("streamG", "g").removesuffix("-with-response-stream")
        assert path.removeprefix("/v1") == old["path"].partition("?")[0].removeprefix("/v1")

    for line in Path(__file__).with_name("first_release.jsonl").read_bytes().splitlines():
        asyncio.run(check(json.loads(line)))


@pytest.mark.parametrize("model", ["hf/gpt2", "mockllm/model", "bedrock/claude", "azureai/x"])
def test_a_provider_with_no_contract_is_refused_by_name(cli, model):
    result = cli(f"compare {model} {model} --questions questions.csv --grader number")
    assert result.refused(f'no provider "{model.partition("/")[0]}"', "openai-api/SERVICE/MODEL")


@pytest.mark.parametrize(
    ("model", "advice"),
    [("antropic/claude", "Did you mean anthropic?"), ("openai-api/local/qwen", "LOCAL_BASE_URL")],
)
def test_a_slip_in_naming_a_model_is_not_blamed_on_its_price(cli, model, advice):
    assert cli(f"compare {model} {model} --questions questions.csv --grader number").refused(advice)


@pytest.mark.parametrize(
    ("model", "settings", "named"),
    [
        ("deepseek/deepseek-flash", {"temperature": 0}, "temperature.*effort = none"),
        ("openai-api/deepseek/deepseek-reasoner", {"top_p": 0.5}, "top_p"),
        ("openai/gpt-5.5", {"temperature": 0}, "temperature.*effort = none"),
        ("openai/gpt-4o", {"effort": "low"}, "effort"),
        ("google/gemini-2.5-pro", {"effort": "none"}, "minimal, low"),
        ("anthropic/claude-haiku-4-5", {"effort": "max"}, "32,000.*max_tokens"),
        (CLAUDE, {"response_format": {"type": "json_object"}}, "response_format"),
        (GOOD, {"extra_body": {"max_tokens": 10**6}}, "cannot set max_tokens"),
        (GOOD, {"extra_body": {"n": 8}}, "cannot set n"),
        (GEMINI, {"extra_body": {"generationConfig": {"candidateCount": 8}}}, "candidateCount"),
        (GOOD, {"temperature": 0, "extra_body": {"temperature": 1}}, "temperature"),
        (GOOD, {"extra_headers": {"x-team": "${UNSET}"}}, "UNSET"),
        (GOOD, {"base_url": "localhost:1"}, "not a URL"),
        ("openai-api/mock", {}, "names no model"),
        ("openai-api/elsewhere/model", {}, "ELSEWHERE_BASE_URL"),
        ("command/echo", {"extra_body": {"seed": 1}}, "extra_body"),
    ],
)
def test_a_setting_that_would_not_hold_is_refused_first(attempts, services, model, settings, named):
    with pytest.raises(NerfwatchError, match=named):
        attempts(model, **settings)
    assert not services.asked


@pytest.mark.parametrize("model", ["claude-haiku-4-5", "claude-sonnet-4-5"])
def test_high_effort_leaves_room_for_the_answer(attempts, services, model):
    attempts(f"anthropic/{model}", effort="high")
    body = services.asked[0].body
    assert 10_000 < body["thinking"]["budget_tokens"] < body["max_tokens"]


@pytest.mark.parametrize(
    ("model", "least", "thinking", "temperature"),
    [
        (GOOD, None, None, True),
        ("openai/gpt-4o", None, None, True),
        (GPT, "minimal", "medium", False),
        ("openai/gpt-5.2", "none", "medium", True),
        (CLAUDE, "none", "medium", False),
        ("anthropic/claude-opus-5-5", "low", "medium", False),
        ("google/gemini-3.1-pro-preview", "low", "medium", True),
        ("deepseek/deepseek-flash", "none", "high", False),
    ],
)
def test_a_model_takes_the_efforts_that_it_names(attempts, model, least, thinking, temperature):
    provider = provider_of(Arm(model=model))
    assert (provider.least_effort(), provider.thinking_effort()) == (least, thinking)
    assert provider.takes_temperature() == temperature
    for effort in (least, thinking):
        assert attempts(model, effort=effort)[0].text == "ANSWER: 2"


@pytest.mark.parametrize(
    ("model", "path"),
    [
        (GOOD, ["response_format", "json_schema", "schema"]),
        (GPT, ["text", "format", "schema"]),
        (CLAUDE, ["output_config", "format", "schema"]),
        (GEMINI, ["generationConfig", "responseJsonSchema"]),
    ],
)
def test_a_schema_is_sent_as_each_protocol_takes_it(attempts, services, model, path):
    attempts(model, response_format=FORMAT)
    found = services.asked[0].body
    for key in path:
        found = found[key]
    assert found == SCHEMA


def test_openrouter_keeps_to_one_host_that_honours_settings_and_keeps_no_data(attempts, services):
    attempts("openrouter/qwen/qwen3", extra_body={"provider": {"only": ["groq"]}})
    routing = services.asked[0].body["provider"]
    assert (routing["only"], routing["data_collection"]) == (["groq"], "deny")
    assert (routing["require_parameters"], routing["allow_fallbacks"]) == (True, False)


def test_a_headers_secret_is_sent_and_written_nowhere(cli, server, monkeypatch, no_waiting):
    monkeypatch.setenv("GATEWAY", secret := "open-sesame")
    write_questions(8)
    Path("nerfwatch.toml").write_text(
        'questions = "questions.csv"\ngrader = "number"\n[watch]\narm = "a"\n'
        f'[arms.a]\nmodel = "{GOOD}"\nprice = [1, 2]\nmax_tokens = 100\n'
        'extra_headers = {x-pass = "Pass ${GATEWAY}"}\nextra_body = {seed = 7}\n',
        encoding="utf-8",
    )
    echoing = {"model": secret, "fingerprint": secret, "headers": {"x-request-id": secret}}
    scripts = [lambda a: Answer(f"No {secret}", 401), lambda a: Answer(secret, **echoing)]
    said = [cli("lock")]
    for server.script in scripts:
        said.append(cli("run"))
    assert [result.code for result in said[:2]] == [0, 2]
    assert len(records()) == 8
    assert {(a.headers["x-pass"], a.body["seed"]) for a in server.asked} == {(f"Pass {secret}", 7)}
    assert secret not in str(said) + everything_written()


def test_the_headers_that_a_vendors_own_variable_lists_are_sent_and_hidden(
    attempts, services, monkeypatch
):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "x-team: evals\nx-pass: Pass open-sesame")
    services.script = lambda asked: Answer("Not open-sesame", 400)
    assert attempts(CLAUDE)[0].detail == "Not [hidden]"
    attempts(GPT)
    assert [asked.headers.get("x-team") for asked in services.asked] == ["evals", None]


def test_a_key_written_into_a_header_is_refused_and_not_shown():
    with pytest.raises(ValueError, match="in a variable") as refused:
        Arm(model=GOOD, extra_headers={"Authorization": f"Bearer {KEY}"})
    assert KEY not in str(refused.value)


def test_the_endpoint_is_a_condition_however_it_is_given(server, monkeypatch):
    def endpoint(**settings):
        return provider_of(Arm(model=CLAUDE, **settings)).conditions()["endpoint"]

    first = endpoint()
    assert endpoint(base_url=f"{server.url.replace('//', '//me:pass@')}/?key=new") == first
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{server.url}/other")
    assert endpoint() != first


@pytest.mark.parametrize(
    ("model", "path", "header", "start", "needs"),
    [
        (
            BEDROCK,
            "/model/us.anthropic.claude-sonnet-4-6/invoke-with-response-stream",
            "authorization",
            "AWS4-HMAC-SHA256 Credential=AKIAMADEUP/",
            {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"},
        ),
        (
            "anthropic/vertex/claude-sonnet-4-5@20250929",
            "/projects/made-up/locations/europe-west1/publishers/anthropic/models/claude-sonnet",
            "authorization",
            f"Bearer {CLOUD_TOKEN}",
            {"GOOGLE_APPLICATION_CREDENTIALS", "ANTHROPIC_VERTEX_REGION", "GOOGLE_CLOUD_PROJECT"},
        ),
        (
            "google/vertex/gemini-2.5-flash",
            "/v1beta1/projects/made-up/locations/europe-west1/publishers/google/models/gemini",
            "authorization",
            f"Bearer {CLOUD_TOKEN}",
            {"GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_LOCATION"},
        ),
        (
            "openai/azure/gpt-4o",
            "/openai/deployments/gpt-4o/chat/completions",
            "api-key",
            KEY,
            {"AZURE_OPENAI_API_KEY", "AZUREAI_OPENAI_BASE_URL", "OPENAI_API_VERSION"},
        ),
        (
            "openrouter/openai/gpt-5",
            "/chat/completions",
            "authorization",
            f"Bearer {KEY}",
            {"OPENROUTER_API_KEY"},
        ),
    ],
)
def test_a_cloud_is_signed_in_to_priced_and_scheduled(
    attempts, services, monkeypatch, model, path, header, start, needs
):
    for name in ("AWS_BEARER_TOKEN_BEDROCK", "VERTEX_API_KEY"):
        monkeypatch.delenv(name)
    assert attempts(model)[0].text == "ANSWER: 2"
    (asked,) = services.asked
    assert asked.path.startswith(path)
    assert {name.lower(): v for name, v in asked.headers.items()}[header].startswith(start)
    assert price_of(Arm(model=model), NOW).output > 0
    variables = set(provider_of(Arm(model=model)).variables())
    assert needs <= variables
    assert not variables & {"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GOOGLE_API_KEY"}


def test_a_clouds_passing_token_is_hidden_too(attempts, services):
    services.script = lambda asked: Answer(f"Expired: {CLOUD_TOKEN}", 401)
    with pytest.raises(NerfwatchError, match=r"Expired: \[hidden\]"):
        attempts("anthropic/vertex/claude-sonnet-4-6")


def test_azure_with_no_key_takes_a_token_from_its_own_library(attempts, services, monkeypatch):
    monkeypatch.delenv("AZURE_OPENAI_API_KEY")
    monkeypatch.setitem(sys.modules, "azure.identity", None)
    with pytest.raises(NerfwatchError, match=r"azure-identity.*AZUREAI_OPENAI_API_KEY"):
        attempts("openai/azure/gpt-5")
    stand_in = SimpleNamespace(
        DefaultAzureCredential=object, get_bearer_token_provider=lambda *_: lambda: CLOUD_TOKEN
    )
    monkeypatch.setitem(sys.modules, "azure.identity", stand_in)
    attempts("openai/azure/gpt-5")
    (asked,) = services.asked
    assert (asked.path, list(asked.query)) == ("/openai/responses", ["api-version"])
    assert asked.headers["Authorization"] == f"Bearer {CLOUD_TOKEN}"


def test_a_local_server_needs_no_key_and_no_price(cli, server):
    write_questions(2)
    server.script = right
    models = f"openai-api/local/qwen3 vllm/qwen3 --base-url {server.url}/v1"
    result = cli(f"compare {models} --questions questions.csv --grader number --json")
    assert result.json["spend"] == 0
    assert {sample["correct"] for sample in records()} == {True}
    assert not any("Authorization" in asked.headers for asked in server.asked)


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("openai-api/local/claude-opus-5-5", {}),
        ("openai-api/local/fast", {"api_key_env": "MOCK_API_KEY"}),
        ("openai-api/local/fast", {"extra_headers": {"x-key": "${MOCK_API_KEY}"}}),
        ("openai-api/local/fast", {"base_url": "https://example.invalid/v1"}),
    ],
)
def test_what_may_be_a_gateway_to_a_paid_model_is_not_taken_to_be_free(server, model, settings):
    with pytest.raises(NerfwatchError, match="No price is known"):
        price_of(Arm(model=model, **{"base_url": server.url} | settings), NOW)


def test_a_price_of_ones_own_counts_cache_writes_at_more_than_input():
    price = price_of(Arm(model=GOOD, price=(4, 8)), NOW)
    assert (price.input, price.cache_write) == (4, 5)
