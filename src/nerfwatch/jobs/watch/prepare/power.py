"""`power` for a watch: what this study's own panel can see, by simulation."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from nerfwatch.interchange import samples_of
from nerfwatch.jobs.watch.lock import read_lock
from nerfwatch.jobs.watch.prepare.calibration import FRESH
from nerfwatch.jobs.watch.prepare.design import design_study
from nerfwatch.jobs.watch.prepare.pilot import dial_of
from nerfwatch.jobs.watch.prepare.steps import Terms
from nerfwatch.ledger import standing, watch_runs
from nerfwatch.stats.simulate import CHANGES, Model, default_model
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
    model, fitted = _panel_model(study, arm, rates)
    catches = watch_power(model)
    if lock.mde is None:  # With no key, only a change that moves lengths can show.
        catches = [each for each in catches if CHANGES[each.change].spread]
    return catches, fitted


def _panel_model(study: Study, arm: str, rates: dict[str, float]) -> tuple[Model, bool]:
    """Screening samples chose the panel, so they are left out."""
    runs = study.ledger.runs()
    frames = [samples_of(standing(runs, "calibrate")).filter(run=FRESH)]
    frames += [samples_of(standing(runs, "validate")), samples_of(watch_runs(runs, arm), runs)]
    samples = pl.concat(frame.with_columns(run=1, served_model=None) for frame in frames)
    samples = samples.filter(pl.col("item").is_in(list(rates)), arm=arm).drop_nulls("correct")
    if samples["item"].n_unique() >= 0.9 * len(rates):
        return model_of(samples, arm, rates), True
    typical = default_model(len(rates), np.random.default_rng(0))
    return replace(typical, rate=np.array(list(rates.values()))), False
