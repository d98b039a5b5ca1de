import json
import random
from itertools import product

import pytest
from verify.hosts import WORDS, logprobs, rows, with_logprobs, word

import nerfwatch
from nerfwatch.stats.identity import Answer, Duel, Sketch, wording_sketch


def verified(suspect, reference=None):
    return nerfwatch.verify([*(reference or rows("ref")), *suspect], reference="ref", suspect="sus")


def test_one_model_is_the_same_and_says_what_it_could_have_missed():
    found = verified(rows("sus"))
    assert (found.verdict, found.tells) == ("same", [])
    assert found.distance.high < 0.1 and 0 < found.missed_share <= 0.27
    assert "Quantisation cannot be ruled out" in found.unchecked[0]
    assert f"{found.missed_share:.0%}" in found.unchecked[1]


def test_another_model_is_different_in_few_calls_with_the_answers_that_show_it():
    found = verified(rows("sus", "b"))
    assert found.verdict == "different" and found.calls < 80
    assert found.distance.low > 0.15
    first = found.differences[0]
    assert first.reference != first.suspect and first.reference_times > first.asked / 2


def test_rows_sorted_by_answer_are_no_order_in_time():
    ours = sorted(rows("ref"), key=lambda row: row["answer"])
    theirs = sorted(rows("sus"), key=lambda row: row["answer"], reverse=True)
    assert verified(theirs, ours).verdict == "same"


def test_another_model_on_a_third_of_the_calls_is_found():
    def mixed(row, draws):
        return {"answer": word("b", row["item"], draws)} if draws.random() < 1 / 3 else None

    assert verified(rows("sus", edit=mixed)).verdict == "altered"


@pytest.mark.parametrize(
    "cells",
    [
        {"answer": None, "outcome": "error"},
        {"answer": " "},
        {"outcome": "refused"},
        {"outcome": "cut-off"},
        {"stop_reason": "max_tokens"},
        {"failure": "timed-out"},
    ],
    ids=str,
)
@pytest.mark.parametrize("share", [0.1, 1])
def test_replies_that_were_lost_never_give_same(cells, share):
    found = verified(rows("sus", edit=lambda row, draws: cells if draws.random() < share else None))
    assert (found.verdict, found.why_inconclusive) == ("inconclusive", "lost-replies")


def test_a_suspect_that_skips_one_probe_is_not_the_same():
    found = verified([row for row in rows("sus") if row["item"] != "p7"])
    assert (found.verdict, found.why_inconclusive) == ("inconclusive", "unanswered")


def test_a_file_may_be_thin_on_a_few_probes_and_same_says_so():
    theirs = rows("sus")
    found = verified(theirs[13:])
    assert found.verdict == "same" and "1 question had too few" in found.unchecked[-1]


def frozen(row, draws):
    return {"answer": word("a", row["item"], random.Random(row["item"]))}


def test_answers_that_never_vary_are_not_the_same_and_not_another_model():
    one_side = verified(rows("sus", edit=frozen))
    assert one_side.verdict == "altered"
    assert [(tell.kind, tell.arm) for tell in one_side.tells] == [("never-varies", "sus")]
    both = verified(rows("sus", edit=frozen), rows("ref", edit=frozen))
    assert (both.verdict, both.why_inconclusive) == ("inconclusive", "no-variety")


def test_one_cached_reply_forbids_same_but_a_server_with_one_id_for_all_does_not():
    fresh = rows("sus", edit=lambda row, draws: {"reply_id": str(draws.random())})
    found = verified([*fresh, fresh[0]])
    assert (found.why_inconclusive, found.tells[0].kind) == ("cached", "cache")
    assert verified(rows("sus", edit=lambda row, draws: {"reply_id": "1"})).verdict == "same"


@pytest.mark.parametrize("size", [{"repeats": 1}, {"repeats": 2}, {"items": 1}], ids=str)
def test_too_few_answers_are_inconclusive(size):
    assert verified(rows("sus", **size), rows("ref", **size)).verdict == "inconclusive"


@pytest.mark.parametrize(("shift", "verdict"), [(0.005, "same"), (0.1, "altered")])
def test_log_probabilities_show_quantisation_and_forgive_serving_noise(shift, verdict):
    found = verified(rows("sus", edit=with_logprobs(shift)), rows("ref", edit=with_logprobs(0)))
    assert found.verdict == verdict
    assert found.logprob_shift.estimate == pytest.approx(shift, rel=0.2)
    assert not any("Quantisation" in line for line in found.unchecked)
    assert verdict == "altered" or found.missed_share <= 0.02
    assert verdict == "same" or (found.found_in == "logprobs" and found.calls <= 60)


def test_placeholders_and_short_lists_of_log_probabilities_raise_no_alarm():
    def sloppy(row, draws):
        top = dict(list(logprobs(row["item"]).items())[2::-1])
        return {"logprobs": json.dumps(top | {"x": -9999, "y": None})}

    found = verified(rows("sus", edit=sloppy), rows("ref", edit=with_logprobs(0)))
    assert (found.verdict, found.logprobs) == ("same", True)


@pytest.mark.parametrize(("shift", "verdict"), [(0.005, "same"), (0.3, "altered")])
def test_a_host_may_spell_its_tokens_differently(shift, verdict):
    def respelled(row, draws):
        top = logprobs(row["item"], shift)
        return {"logprobs": json.dumps({f"Ġ{token}": value for token, value in top.items()})}

    found = verified(rows("sus", edit=respelled), rows("ref", edit=with_logprobs(0)))
    assert found.verdict == verdict


@pytest.mark.parametrize(
    ("count", "kinds"),
    [
        (lambda n, draws: {"input_tokens": n + 40}, ["hidden-prompt"]),
        (lambda n, draws: {"input_tokens": round(n * 1.3)}, ["tokenizer"]),
        (lambda n, draws: {"input_tokens": n + draws.choice([0, 9])}, []),
        (lambda n, draws: {"output_tokens": 90}, ["billed-tokens"]),
        (lambda n, draws: {"output_tokens": 90, "reasoning_tokens": 88}, []),
    ],
)
def test_token_counts_give_a_host_away_and_leave_the_verdict_alone(count, kinds):
    def usual(row, draws):
        return {"input_tokens": 15 + int(row["item"][1:]), "output_tokens": 2}

    def theirs(row, draws):
        return usual(row, draws) | count(usual(row, draws)["input_tokens"], draws)

    found = verified(rows("sus", edit=theirs), rows("ref", edit=usual))
    assert (found.verdict, [tell.kind for tell in found.tells]) == ("same", kinds)


def prose(fillers):
    def edit(row, draws):
        words = [f"{row['item']}{n}" for n in range(12)] + fillers
        return {"answer": " ".join(draws.choices(words, k=40))}

    return edit


@pytest.mark.parametrize(("fillers", "changed"), [(WORDS[:4], False), (WORDS[2:6], True)])
def test_long_replies_of_one_length_are_told_apart_by_their_wording(fillers, changed):
    size = {"items": 12, "repeats": 12}
    found = verified(
        rows("sus", edit=prose(fillers), **size), rows("ref", edit=prose(WORDS[:4]), **size)
    )
    assert found.verdict in (("altered", "different") if changed else ("same",))


def test_a_sketch_means_nothing_without_its_key():
    text = "The refund for Jane Doe was approved on the third of May."
    own, guessed = (Sketch.parse(wording_sketch(text, key)) for key in (b"secret", b"guess"))
    assert abs(own.likeness(guessed)) < 0.25
    assert own.likeness(Sketch.parse(wording_sketch(f"{text} Thanks.", b"secret"))) > 0.6


def test_no_bet_gains_on_average_when_both_arms_are_one_model():
    """Exactly, over every way in which three pairs could come out."""
    texts = ["a", "one two three four five", "one two three six seven eight nine ten"]
    answers = [
        Answer(text, Sketch.parse(wording_sketch(text, b"") or ""), logprobs("p", shift))
        for text, shift in zip(texts, (0, 0.1, 0.5), strict=True)
    ]
    chances, mean = (0.6, 0.3, 0.1), 0.0
    for picks in product(range(3), repeat=6):
        duel, chance = Duel(["p"], 0.01), 1.0
        for x, y in zip(picks[::2], picks[1::2], strict=True):
            duel.add("p", answers[x], answers[y])
            chance *= chances[x] * chances[y]
        mean += chance * duel.evidence.wealth
    assert 0.5 < mean <= 1 + 1e-9


def test_unknown_arms_and_missing_answers_are_refused():
    with pytest.raises(nerfwatch.NerfwatchError, match='no model "sus"'):
        verified([])
    scored = [{"item": "q", "arm": arm, "correct": True} for arm in ("ref", "sus")]
    with pytest.raises(nerfwatch.NerfwatchError, match="no answers"):
        verified(scored[1:], scored[:1])
