from collections import Counter

import pytest
from harness import GOOD, KEY, OTHER, PROTOCOLS, TERMS, everything_written, records, write_questions
from mock_server import Answer, right

each_protocol = pytest.mark.parametrize("model", PROTOCOLS)


@pytest.fixture
def ask(cli, server, no_waiting):
    write_questions(2)
    return lambda model, more="": cli(f"compare {model} {model} {TERMS} --price 1,2 --json {more}")


def outcomes():
    return {(sample["outcome"], sample.get("correct")) for sample in records()}


@each_protocol
def test_a_sample_is_one_request_and_counts_mean_the_same_everywhere(ask, server, model):
    counts = {"input_tokens": 50, "cached_tokens": 30, "output_tokens": 40, "reasoning_tokens": 25}
    server.script = lambda asked: right(asked, model="served-2027", **counts)
    ask(model)
    assert len(server.asked) == len(records()) == 6
    assert all("100" in str(asked.body) for asked in server.asked)
    for sample in records():
        assert counts.items() <= sample.items()
        assert (sample["served_model"], sample["stop_reason"]) == ("served-2027", "stop")
        assert (sample["correct"], sample["attempts"]) == (True, 1)
        assert sample["cost"] == pytest.approx(130e-6)
        assert sample["latency"] > 0


@each_protocol
@pytest.mark.parametrize(("stop", "outcome"), [("length", "cut-off"), ("refusal", "refused")])
def test_cut_off_and_refused_replies_fail_and_are_counted_apart(ask, server, model, stop, outcome):
    server.script = lambda asked: right(asked, stop=stop)
    ask(model)
    assert outcomes() == {(outcome, False)}


@each_protocol
@pytest.mark.parametrize(("status", "attempts"), [(429, 8), (500, 4), (400, 1)])
def test_a_failed_call_is_never_a_wrong_answer_and_has_no_hidden_retry(
    ask, server, model, status, attempts
):
    server.script = lambda asked: Answer("no", status=status)
    result = ask(model)
    assert (result.code, result.json["verdict"], result.json["spend"]) == (3, "inconclusive", 0)
    assert outcomes() == {("error", None)}
    assert len(server.asked) == 6 * attempts == sum(sample["attempts"] for sample in records())
    assert result.err.count("Retrying") == 6 * (attempts - 1)


def test_a_flaky_server_does_not_bury_the_output_in_retries(cli, server, no_waiting):
    tries = Counter()

    def fails_first(asked):
        tries[asked.model, asked.question] += 1
        is_first = asked.model == "other" and tries[asked.model, asked.question] == 1
        return Answer(status=500) if is_first else right(asked)

    server.script = fails_first
    result = cli(f"compare {GOOD} {OTHER} {TERMS} --rule fixed")
    assert (result.err.count("Retrying"), result.err.count("More calls")) == (5, 1)
    assert len(records("failure")) == 40


@pytest.mark.parametrize("fault", [{"delay": 30}, {"cut": True}])
def test_a_hung_or_cut_call_is_retried_and_counted_as_billed(cli, server, no_waiting, fault):
    def script(asked):
        is_first = [each.model for each in server.asked].count(asked.model) == 1
        return right(asked, **(fault if is_first else {}))

    server.script = script
    write_questions(2)
    cli(f"compare {' '.join(PROTOCOLS)} {TERMS} {'--price 1,2 ' * 3} --timeout 2")
    assert outcomes() == {("ok", True)}
    assert len(server.asked) == len(records()) + len(PROTOCOLS)
    retried = [sample for sample in records() if sample["attempts"] == 2]
    assert sorted(sample["arm"] for sample in retried) == sorted(PROTOCOLS)
    assert all(sample["cost"] > 40e-6 + 100 * 2e-6 for sample in retried)
    assert records("verdict")[-1]["spend"] == pytest.approx(sum(s["cost"] for s in records()))


@each_protocol
def test_a_401_stops_at_once_and_an_echoed_key_shows_nowhere(ask, server, model):
    server.script = lambda asked: Answer(f"Incorrect API key: {KEY}", status=401)
    result = ask(model, "--concurrency 1")
    assert (result.code, len(server.asked)) == (2, 1)
    assert "did not accept the API key" in result.err
    assert records("failure")[-1]["spend"] == 0
    assert KEY not in result.out + result.err + everything_written()


def test_a_key_in_a_url_or_a_reply_is_written_nowhere(ask, server):
    in_url = "url-secret-98765"
    failure = Answer(f"bad {in_url} {KEY}", status=500)
    server.script = lambda a: Answer(f"{KEY} {in_url}", model=KEY) if a.number else failure
    result = ask(GOOD, f"--base-url {server.url.replace('//', f'//me:{in_url}@')}/v1")
    assert len(records()) == 6
    written = result.out + result.err + everything_written()
    assert KEY not in written
    assert in_url not in written


def test_a_question_that_a_server_echoes_stays_out_of_the_log(ask, server):
    server.script = lambda asked: Answer(f"Cannot handle: {asked.prompt}", status=400)
    result = ask(GOOD)
    assert "Cannot handle" in result.err
    assert "What is" not in result.err


def test_an_empty_account_stops_the_run_rather_than_being_retried(ask, server):
    server.script = lambda asked: Answer("quota", status=429, error_code="insufficient_quota")
    result = ask("openai/gpt-5", "--concurrency 1")
    assert (result.code, len(server.asked)) == (2, 1)
    assert "Add credit" in result.err


@each_protocol
def test_a_reply_with_no_usage_is_kept_and_billed_at_its_worst_case(ask, server, model):
    server.script = lambda asked: right(asked, output_tokens=None)
    result = ask(model)
    assert outcomes() == {("ok", True)}
    assert not any("output_tokens" in sample for sample in records())
    assert result.json["spend"] > 6 * 100 * 2e-6


@pytest.mark.parametrize("model", ["anthropic/claude-sonnet-4-6", "openai/gpt-5"])
def test_a_setting_that_would_be_dropped_is_an_error_before_any_call(ask, server, model):
    assert ask(model, "--temperature 0.3").refused("temperature")
    assert not server.asked


@pytest.mark.parametrize("model", [GOOD, "openai/gpt-4o-mini", "google/gemini-2.5-flash"])
def test_a_setting_that_the_provider_takes_is_sent(ask, server, model):
    ask(model, "--temperature 0.3")
    assert "'temperature': 0.3" in str(server.asked[0].body)


def test_a_missing_key_names_its_variable(ask, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert ask("anthropic/claude-sonnet-4-6").refused("ANTHROPIC_API_KEY")


def test_a_listed_model_is_priced_from_the_list_and_the_price_is_frozen(cli, server):
    write_questions(2)
    server.script = lambda asked: right(asked, input_tokens=100, cached_tokens=40)
    cli(f"compare openai/gpt-4o-mini {GOOD} {TERMS}")
    price = records("run")[0]["arms"]["openai/gpt-4o-mini"]["price"]
    sample = next(s for s in records() if s["arm"] == "openai/gpt-4o-mini")
    assert (price["input"], price["output"], price["cached"]) == (0.15, 0.6, 0.075)
    assert sample["cost"] == pytest.approx((60 * 0.15 + 40 * 0.075 + 10 * 0.6) / 1e6)
    assert sample["uncached_cost"] == pytest.approx((100 * 0.15 + 10 * 0.6) / 1e6)


def test_a_stand_in_key_that_is_also_an_answer_is_still_graded(ask, server, monkeypatch):
    monkeypatch.setenv("UNRELATED_TOKEN", "ANSWER: 2")
    ask(GOOD)
    assert outcomes() == {("ok", True)}
