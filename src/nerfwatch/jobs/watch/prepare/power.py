"""`power` for a watch: what this study's own panel can see, by simulation."""

import re
from dataclasses import replace
from statistics import fmean

import numpy as np
import polars as pl

from nerfwatch.interchange import samples_of
from nerfwatch.jobs.watch.lock import read_lock
from nerfwatch.jobs.watch.prepare.calibration import FRESH
from nerfwatch.jobs.watch.prepare.design import design_study
from nerfwatch.jobs.watch.prepare.pilot import dial_of
from nerfwatch.jobs.watch.prepare.steps import Terms
from nerfwatch.ledger import standing, watch_runs
from nerfwatch.stats.simulate import CHANGES, default_model
from nerfwatch.study import Study
from nerfwatch.verdicts.watch import model_of, watch_power
from nerfwatch.verdicts.watch.simulated import Catch


def panel_power(study: Study, arm: str) -> tuple[list[Catch], bool]:
    """What the panel would catch in `arm`, and whether that is fitted to its samples."""
    lock = read_lock(study)
    if lock is None and dial_of(study, study.ledger.runs()) is None:
        return watch_power(study.watch.panel_size), False
    lock = lock or design_study(study, Terms()).lock
    rates = lock.rates
    if lock.probe_efforts:  # Probes are told by their ids, since a clone may lack the panel.
        rates = {item: rates[item] for item in rates if not re.fullmatch(r"probe-\d+", item)}
    if not rates:
        return [], False
    samples = _panel_samples(study, arm, list(rates))
    fitted = samples["item"].n_unique() >= 0.9 * len(rates)
    if fitted:
        model, room = model_of(samples, arm, rates), 100 * fmean(samples["score"])
    else:
        typical = default_model(len(rates), np.random.default_rng(0))
        model, room = replace(typical, rate=np.array(list(rates.values()))), 100
    if lock.mde is None:  # No question has a key.
        room = 0
    # A fit gives every question some chance to pass, but accuracy cannot fall by more than it is.
    possible = [name for name, each in CHANGES.items() if each.spread or -each.points <= room]
    return [catch for catch in watch_power(model) if catch.change in possible], fitted


def _panel_samples(study: Study, arm: str, items: list[str]) -> pl.DataFrame:
    """Screening samples chose the panel, so they are left out."""
    runs = study.ledger.runs()
    frames = [samples_of(standing(runs, "calibrate")).filter(run=FRESH)]
    frames += [samples_of(standing(runs, "validate")), samples_of(watch_runs(runs, arm), runs)]
    samples = pl.concat(frame.with_columns(run=1, served_model=None) for frame in frames)
    return samples.filter(pl.col("item").is_in(items), arm=arm).drop_nulls("correct")
