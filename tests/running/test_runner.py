"""The runner by itself, against a loopback server."""

import asyncio
import json
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from harness import GOOD, everything_written, records
from mock_server import Answer, right

from nerfwatch.errors import Cause, RunStopped
from nerfwatch.ledger import Ledger, judge_eras, standing
from nerfwatch.providers import Arm
from nerfwatch.questions import Message, Question
from nerfwatch.records import Plan, Reply
from nerfwatch.sampling import Call, Job, open_run, regrade, utc_now

ARM = Arm(model=GOOD, price=(1, 2), max_tokens=100)
SUMS = [Question(f"q{n}", f"What is {n} + {n}?", str(2 * n), grader="number") for n in range(20)]
MISKEYED = [replace(question, target="-7") for question in SUMS]
LEDGER = Ledger(Path())

pytestmark = pytest.mark.usefixtures("cli", "server")


def ask(questions=SUMS, first=None, clock=utc_now, seal=False, **more):
    job = Job({"a": ARM}, questions, **{"max_spend": 1} | more)
    with open_run(LEDGER, "compare", job, Plan(), clock) as runner:
        samples = runner.ask([Call("a", question) for question in questions[:first]])
        if seal:
            runner.writer.seal()
        return samples, runner


def replying(monkeypatch, **facts):
    """What only some hosts report, whichever way their protocol carries it."""
    from nerfwatch.sampling import opening

    async def connect(arm, chats, connect=opening.connect):
        connection = await connect(arm, chats)
        real = connection.ask

        async def ask(chat) -> Reply:
            return replace(await real(chat), **facts)

        connection.ask = ask
        return connection

    monkeypatch.setattr(opening, "connect", connect)


def test_it_runs_on_a_thread_beside_an_event_loop():
    async def test():
        return await asyncio.to_thread(ask)

    assert len(asyncio.run(test())[0]) == 20


def test_samples_under_two_served_ids_are_all_scored(server):
    server.script = lambda asked: right(asked, model="one" if asked.number % 3 else "two")
    samples, _ = ask()
    assert {(s.served_model, s.scores[0].value) for s in samples} == {("one", 1), ("two", 1)}


def test_a_streak_of_rejections_stops_the_run(monkeypatch, server):
    replying(monkeypatch, rejection="another model")
    _, runner = ask()
    assert runner.stopped is Cause.OUTAGE and "rejected (another model)" in runner.why
    assert len(server.asked) < 16


def test_a_sample_has_the_hosts_facts_and_none_of_its_words(monkeypatch):
    facts = {"first_token": 0.25, "request_id": "req", "system_fingerprint": "fp", "host": "Acme"}
    hidden = {"reply_id": "resp_17", "logprobs": {"Walrus": -0.5, "Heron": float("-inf")}}
    replying(monkeypatch, **facts, **hidden, billed=0.0001)
    _, runner = ask(first=2)
    first, second = records()
    assert facts.items() <= first.items() and first["reply_id"] == second["reply_id"]
    assert list(first["logprobs"].values()) == [-0.5]
    assert (first["cost"], runner.writer.spend) == (0.0001, pytest.approx(0.0002))
    public = everything_written(Path("ledger"))
    assert "Walrus" not in public and "resp_17" not in public


def test_a_reply_with_no_key_has_an_answer_even_when_cut_off(server):
    texts = ["Blue.", "**blue**", "", "A long and rather winding reply"]
    server.script = lambda a: Answer(texts[a.number], stop="length" if a.number == 3 else "stop")
    question = Question("p", "Name a colour.", None, grader="none")
    samples = [ask([question], seal=True)[0][0] for _ in texts]
    assert {(s.outcome, s.scores) for s in samples} == {("ok", ())}
    assert samples[0].answer == samples[1].answer != samples[3].answer
    assert samples[2].answer is None and samples[3].answer and samples[3].wording


def test_probes_are_asked_under_their_own_settings_as_samples_of_the_same_arm(server):
    server.script = lambda asked: Answer("ANSWER: 0")
    probe = Question("p", "Name a colour.", None, family="probe", grader="none")
    samples, _ = ask([SUMS[0], probe], probing={"a": ARM.model_copy(update={"max_tokens": 16})})
    limits = {"colour" in asked.prompt: asked.body["max_tokens"] for asked in server.asked}
    assert (limits, {sample.arm for sample in samples}) == ({False: 100, True: 16}, {"a"})


def test_a_call_billed_past_its_reserve_is_counted_and_stops_the_run_once(server):
    server.script = lambda asked: right(asked, output_tokens=5000)
    samples, runner = ask()
    assert runner.stopped is Cause.CAP and "protect the spend cap" in runner.why
    assert len(samples) <= 8 and runner.writer.spend == pytest.approx(server.billed(1, 2))
    samples, runner = ask()
    assert (len(samples), len(server.asked), runner.stopped) == (20, 20, None)


@pytest.mark.parametrize(("days", "bought"), [(3, 20), (90, 25)])
def test_an_open_run_resumes_only_while_it_is_recent(server, days, bought):
    ask(first=5)
    ask(clock=lambda: utc_now() + timedelta(days))
    assert len(server.asked) == bought


def test_an_open_run_does_not_resume_against_another_endpoint(server, monkeypatch):
    ask(first=5)
    monkeypatch.setenv("MOCK_BASE_URL", f"{server.url}/elsewhere/v1")
    ask()
    assert len(server.asked) == 25


def test_a_time_out_that_a_resume_mends_still_shows(server, no_waiting):
    server.script = lambda asked: Answer(status=504)
    ask(first=1)
    server.script = right
    assert ask(first=1)[0][0].failures == ("timed-out",) * 4


@pytest.mark.parametrize(("resumed_with", "passed"), [(SUMS, 20), (MISKEYED, 0)])
def test_a_regraded_run_resumes_under_one_key_and_buys_nothing_twice(server, resumed_with, passed):
    ask(MISKEYED, first=12)
    regrade(LEDGER, LEDGER.runs(), SUMS, utc_now(), "The keys were wrong.")
    samples, runner = ask(resumed_with)
    assert (sum(s.scores[0].value for s in samples), len(server.asked)) == (passed, 20)
    assert runner.writer.spend == pytest.approx(server.billed(1, 2))
    assert [run.id for run in standing(LEDGER.runs(), "compare")] == [runner.writer.id]


def test_an_open_run_is_graded_again_by_a_newer_grader(server, monkeypatch):
    ask(first=12)
    monkeypatch.setattr("nerfwatch.sampling.opening.version_of", lambda graders: 99)
    _, runner = ask()
    assert (len(server.asked), len(runner.run().samples())) == (20, 20)
    assert runner.run().header.grader_version == 99


def test_whoever_has_only_the_questions_cannot_test_a_guess_at_an_answer():
    hashes = [s.answer for s in ask(seal=True)[0]]
    assert [s.answer for s in ask(seal=True)[0]] == hashes
    all_but_one_known = [*SUMS[:-1], MISKEYED[-1]]
    assert not {s.answer for s in ask(all_but_one_known)[0]} & set(hashes)


def judged(server, served, question):
    ids = iter(served)
    server.script = lambda asked: (
        Answer("VERDICT: PASS", model=next(ids)) if asked.model == "judge" else Answer("Kindly.")
    )
    judge = ARM.model_copy(update={"model": "openai-api/mock/judge"})
    ask([replace(question, id=str(n)) for n in range(len(served))], judge=judge, seal=True)


def test_a_judge_sees_every_turn_of_the_question(server):
    history = (Message("user", "I am vegan."), Message("assistant", "Noted."))
    judged(server, "a", Question("q", "Dinner?", "Fits the diet", grader="rubric", history=history))
    assert all(words in server.asked[-1].prompt for words in ("I am vegan.", "Noted.", "Dinner?"))
    (replies,) = Path("private/replies").iterdir()
    assert json.loads(replies.read_text().splitlines()[-1])["by_judge"]


@pytest.mark.parametrize(
    ("days", "eras"),
    [(["aab", "abb", "aaa"], [0, 0, 0]), (["aaa", "aab", "bbb", "aaa"], [0, 0, 1, 2])],
)
def test_another_judge_is_another_harness_but_a_second_id_is_not(server, days, eras):
    for served in days:
        judged(server, served, Question("q", "Greet me.", "Is polite", grader="rubric"))
    found = list(judge_eras(LEDGER.runs()).values())
    assert [list(dict.fromkeys(found)).index(era) for era in found] == eras


def test_a_reply_that_cannot_be_kept_still_gives_its_sample(monkeypatch, server):
    def full(writer, kept):
        raise RunStopped("Cannot write.")

    with monkeypatch.context() as patch, pytest.raises(RunStopped):
        patch.setattr("nerfwatch.ledger.RunWriter.keep", full)
        ask()
    assert len(ask()[0]) == len(server.asked) == 20
