"""Incidents, changes that come and go, and recoveries."""

from dataclasses import replace

import polars as pl
import pytest
from detector.samples import ITEM, LOW, RUN, SWAP, TOKENS, made, setting

from nerfwatch import monitor
from nerfwatch.report.watch.text import notes, sentence, study_notes
from nerfwatch.stats.simulate import CHANGES, Change, Conditions
from nerfwatch.verdicts.watch import heat_map

pytestmark = pytest.mark.filterwarnings("error")


def through(samples, day):
    return monitor(samples.filter(day >= RUN))


def short_on(*days, last=30):
    return setting(made(days=last), RUN.is_in(days), output_tokens=TOKENS // 3)


def test_a_day_on_which_accuracy_collapses_is_the_headline():
    samples = setting(made(days=15), (RUN == 15) & (ITEM > "q001"), correct=False)
    status = monitor(samples)
    assert (status.verdict, status.alarm_run) == ("incident", None)
    assert sentence(status).startswith("Incident on day 15, in accuracy")
    assert heat_map(samples, status).signal == "accuracy"


@pytest.mark.parametrize(("change", "day"), [(LOW, 2), (SWAP, 3), (LOW, 12), (SWAP, 12)])
def test_a_run_is_judged_on_its_day(change, day):
    status = monitor(made(change, day, day))
    assert (status.verdict, status.incidents[-1].run) == ("incident", day)


def test_days_that_have_always_differed_make_no_incident():
    swings = pl.when(RUN % 2 == 0).then(TOKENS * 1.2).otherwise(TOKENS / 1.2).cast(pl.Int64)
    status = monitor(made().with_columns(output_tokens=swings))
    assert (status.verdict, status.incidents) == ("not-detected", [])


def test_samples_that_do_not_confirm_an_odd_day_clear_it():
    def with_more(change):
        return monitor(
            pl.concat([short_on(12, last=12).filter((RUN < 12) | (ITEM < "q020")), change])
        )

    again = made(days=14).filter(RUN > 12).with_columns(run=pl.lit(12, pl.Int64))
    assert with_more(again.clear()).verdict == "incident"
    assert with_more(again).verdict == "not-detected"


@pytest.mark.parametrize("change", [LOW, SWAP, replace(SWAP, days=1)])
def test_a_model_unlike_its_launch_day_has_changed(change):
    status = monitor(made(change, 1 if change.days else 2, 4))
    assert status.verdict in ("changed", "degraded") and status.began == 2
    assert "unlike its first run" in sentence(status)


def test_a_first_run_that_days_could_explain_is_no_change():
    samples = setting(made(days=4), RUN == 1, output_tokens=TOKENS * 56 // 100)
    assert monitor(samples).alarm_run is None


def test_a_third_odd_day_makes_an_intermittent_change_that_stands_between_them():
    samples = short_on(11, 14, 17, 20, last=36)
    assert [through(samples, day).verdict for day in (14, 16)] == ["incident", "not-detected"]
    for day in (17, 19, 33):
        status = through(samples, day)
        assert (status.verdict, status.pattern, status.began) == ("changed", "intermittent", 11)
        assert status.token_ratio.high < 0.4
    assert [each.run for each in status.incidents] == [11, 14, 17, 20]
    assert monitor(samples).verdict == "recovered"


def test_bad_weekends_do_not_recover_during_the_week():
    status = monitor(short_on(6, 7, 13, 14, 20, 21, last=26))
    assert (status.verdict, status.pattern, len(status.episodes)) == ("changed", "intermittent", 1)


def test_an_odd_day_does_not_slow_a_later_change():
    samples = made(Change(-0.2), 15, 24)
    odd = monitor(setting(samples, RUN == 8, output_tokens=TOKENS // 3))
    assert (odd.pattern, odd.began) == ("lasting", 15)
    assert odd.alarm_run <= monitor(samples).alarm_run + 1


def test_an_odd_day_that_the_next_bears_out_counts_as_evidence():
    samples = setting(made(days=22), (RUN == 21) & (ITEM < "q036"), correct=False)
    samples = setting(samples, (RUN == 22) & (ITEM > "q056"), correct=False)
    assert through(samples, 21).verdict == "incident"
    assert monitor(samples).log_evidence > 2


def test_a_change_that_ends_has_recovered_and_keeps_its_baseline():
    samples = short_on(12, 13, 24, 25, last=25)
    assert [through(samples, day).verdict for day in (13, 19)] == ["changed", "changed"]
    assert "may have passed" in sentence(through(samples, 19))
    status = through(samples, 22)
    assert (status.verdict, status.recovered_run, status.episodes[0].ended) == ("recovered", 20, 14)
    assert (status.first_run, status.baseline) == (1, through(samples, 11).baseline)
    assert sentence(status).startswith("Recovered") and status.log_evidence < status.alarm_line
    assert through(samples, 24).verdict == "incident"
    again = monitor(samples)
    assert (again.verdict, again.pattern, again.began) == ("changed", "intermittent", 24)


def test_a_change_that_only_eases_has_not_recovered():
    eased = setting(short_on(12, 13), RUN > 13, output_tokens=TOKENS * 85 // 100)
    assert (monitor(eased).verdict, monitor(eased).began) == ("changed", 12)


def test_an_alarm_of_an_older_rule_stands_until_it_has_recovered():
    assert monitor(made(), earlier_alarm=(14, 12)).alarm_run == 14
    assert monitor(made(SWAP, 12), earlier_alarm=(15, 12)).alarm_run == 15
    assert monitor(made(SWAP, 12), earlier_alarm=(15, 12)).recovered_run is None
    assert monitor(short_on(12, 13, 14), earlier_alarm=(14, 12)).verdict == "recovered"


def test_an_older_rules_alarm_that_todays_rule_raises_too_ends_by_todays_rule():
    renamed = RUN.is_between(12, 15).cast(pl.String)
    samples = made().with_columns(served_model=renamed)
    assert monitor(samples, earlier_alarm=(13, 12)) == monitor(samples)
    assert monitor(samples).verdict == "recovered"


@pytest.mark.parametrize("start", [1, 11])
def test_a_change_in_busy_hours_is_found_and_its_hours_are_named(start):
    busy = replace(LOW, hours=(12, 18))
    status = monitor(made(busy, start, start + 6, conditions=Conditions(slots=4)))
    assert status.pattern == "intermittent" and status.hours.token_ratio.high < 0.8
    assert 12 <= status.hours.first_hour <= status.hours.last_hour < 18
    assert f"from {status.hours.first_hour}:00" in sentence(status)
    assert min(status.times_of_day, key=lambda each: each.token_ratio.estimate).first_hour == 12


def test_a_change_at_all_hours_names_none():
    status = monitor(made(CHANGES["effort medium"], 12, 20, conditions=Conditions(slots=4)))
    assert (status.pattern, status.hours, len(status.times_of_day)) == ("lasting", None, 4)


def test_short_replies_that_arrive_before_the_hour_turns_are_no_pattern():
    quick = TOKENS.mean().over("item") > TOKENS
    clock = pl.when(quick).then(pl.lit("11:59")).otherwise(pl.lit("12:01"))
    status = monitor(made(days=15).with_columns(time=pl.format("2026-01-01T{}:00Z", clock)))
    assert (status.verdict, status.times_of_day) == ("not-detected", [])


def test_models_that_change_together_are_named_with_the_error_rate_of_the_study():
    starts = {"a": 6, "b": 7, "c": 12}
    statuses = [monitor(made(SWAP, start, 14, arm=arm)) for arm, start in starts.items()]
    together, rate = study_notes(statuses)
    assert "a, b moved" in together.replace(" and ", ", ") and "about 3%" in rate
    assert notes(statuses[0]) and not study_notes(statuses[:1])
