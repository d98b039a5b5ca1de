"""Everything that scheduling a study would change, worked out before anything is changed."""

import os
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nerfwatch.automation import environment
from nerfwatch.automation.alerts.sending import ALERTS, destinations
from nerfwatch.automation.encrypted import PANEL, encrypt_panel, key_path
from nerfwatch.automation.repository import Repository
from nerfwatch.automation.schedule import cron, launchd, windows
from nerfwatch.automation.schedule.github import HOURS, Workflow
from nerfwatch.automation.schedule.job import Change, HourlyJob
from nerfwatch.automation.unattended import LOG
from nerfwatch.errors import NerfwatchError
from nerfwatch.jobs.watch import Lock, locked_panel, watched_arms
from nerfwatch.ledger import Ledger
from nerfwatch.programs import succeeds
from nerfwatch.providers import Arm, provider_of
from nerfwatch.study import Study
from nerfwatch.text import money

_LOCAL = {"cron": cron, "launchd": launchd, "windows": windows}
_BRIEF = ("AWS_SESSION_TOKEN", "AZURE_OPENAI_AD_TOKEN")


@dataclass(frozen=True)
class Proposal:
    changes: list[Change]
    notes: list[str] = field(default_factory=list)  # To weigh before agreeing.
    next_steps: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Site:
    """One for a workflow to deploy."""

    folder: str
    publish: Callable[[], object]


def scheduler_named(name: str | None) -> str:
    if name not in (None, "github", *_LOCAL):
        raise NerfwatchError("--with takes cron, launchd, windows or github.")
    return name or {"darwin": "launchd", "win32": "windows"}.get(sys.platform, "cron")


def propose(
    study: Study,
    scheduler: str,
    *,
    commit: bool = False,
    push: bool = False,
    source: str | None = None,
    variables: Sequence[str] = (),
    site: Site | None = None,
) -> Proposal:
    """`variables` are those that the job needs beyond its providers' keys and endpoints."""
    if (source or site) and scheduler != "github":
        raise NerfwatchError("--source and --pages are for a workflow. Add --with github.")
    lock, _ = locked_panel(study, study.ledger.runs())
    arms = [*watched_arms(study, lock).values(), *filter(None, [study.judge()])]
    providers = list(map(provider_of, arms))
    environment.load_variables(study.ledger)
    expected = [*filter(None, (each.key_variable() for each in providers)), *variables]
    if not all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) for name in expected):
        raise NerfwatchError("--env and api_key_env take a variable's name alone, with no value.")
    found = [name for each in providers for name in each.variables() if os.environ.get(name)]
    names = list(dict.fromkeys([*expected, *found, ALERTS]))
    for destination in destinations():
        destination.check()
    notes = [f"{n} will expire. Give the job credentials that last." for n in found if n in _BRIEF]
    if scheduler == "github":
        return _on_github(study, lock, arms, names, source, site, notes)

    ledger = study.ledger
    options: tuple[str, ...] = ()
    if push:
        options = ("--push",)
        remote, ref = Repository(ledger).upstream()
        notes.append(f"It pushes to {ref} on {remote}, with any other commits on your branch.")
    elif commit:
        options = ("--commit",)
        Repository(ledger).top()
    # On a subscription, nerfwatch's own login can take the place of the token.
    optional = {each.key_variable() for each in providers if each.on_subscription}
    for name in dict.fromkeys(expected):
        if not os.environ.get(name) and name not in optional:
            notes.append(f"{name} is not set. If the run needs it, set it and schedule again.")
    if not destinations():
        notes.append(f"No alerts will be sent: {ALERTS} is not set.")
    job = _LOCAL[scheduler].installation(HourlyJob(study.root.resolve(), options))
    return Proposal(
        [_saving(ledger, [*names, *environment.machine_variables()]), job],
        [_what_it_costs(lock, "every hour"), *notes],
        [f"Its log is {LOG}. Next: nerfwatch status"],
    )


def propose_removal(ledger: Ledger, scheduler: str) -> Proposal:
    if scheduler == "github":
        change = Workflow.of(ledger).removal()
        steps = ["Next: commit and push that, and delete the repository's secrets."]
    else:
        change = _LOCAL[scheduler].removal(HourlyJob(ledger.home.resolve()))
        path = environment.env_path(ledger)
        steps = [f"Your keys are still in {path}."] if path.exists() else []
    return Proposal([change] if change else [], next_steps=steps)


def _saving(ledger: Ledger, names: Sequence[str]) -> Change:
    values = {name: os.environ[name] for name in names if os.environ.get(name)}
    for name in filter(environment.names_a_file, values):
        values[name] = str(Path(values[name]).absolute())
    return Change(
        f"Save {', '.join(values)} in {environment.env_path(ledger)}, which git ignores"
        + ("." if os.name == "nt" else " and only you can read."),
        lambda: environment.save_variables(ledger, values),
    )


def _on_github(
    study: Study,
    lock: Lock,
    arms: Sequence[Arm],
    secrets: Sequence[str],
    source: str | None,
    site: Site | None,
    notes: Sequence[str],
) -> Proposal:
    if "AWS_PROFILE" in secrets and "AWS_SHARED_CREDENTIALS_FILE" not in secrets:
        raise NerfwatchError(
            "A workflow would not have the profile that AWS_PROFILE names. Unset it, and set "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    workflow, key = Workflow.of(study.ledger), key_path(study.ledger)
    for name in filter(None, (*watched_arms(study, lock), study.config.judge)):
        table = study.config.arms.get(name)
        for file in table.files if table else ():
            if succeeds("git", "check-ignore", "--", file, folder=study.root):
                raise NerfwatchError(
                    f"Git ignores {file}, so a workflow would not have it. Move it to where it "
                    "can be committed, or schedule the study on this machine."
                )
    encryption = Change(
        f"Encrypt the panel as {PANEL}, under the key in {key}, which git ignores.",
        lambda: encrypt_panel(study, lock.panel),
    )
    changes = [
        workflow.installation(arms, secrets, source, site.folder if site else None),
        encryption,
    ]
    setup = []
    if site:
        changes.append(
            Change(f"Write the site in {site.folder}/, and the README's block.", site.publish)
        )
        notes = [*notes, "The site replaces any that this repository has on GitHub Pages."]
        setup = ['In the repository\'s Settings, under Pages, choose the source "GitHub Actions".']
    return Proposal(
        changes,
        [
            _what_it_costs(lock, f"{len(HOURS)} times a day"),
            "It pushes the results, so the branch must take direct pushes.",
            *notes,
        ],
        [
            "Next, give the repository its secrets:",
            f"  gh secret set {workflow.key_secret} < {key.as_posix()}",
            *map(_setting, secrets),
            *setup,
            "Then commit the study and the workflow, and push them to the default branch.",
            "From then on, run this study elsewhere only as: nerfwatch run --push",
        ],
    )


def _setting(secret: str) -> str:
    if environment.names_a_file(secret):
        return f"  gh secret set {secret} < {shlex.quote(os.environ.get(secret, 'FILE'))}"
    return f"  gh secret set {secret}{'  # optional' if secret == ALERTS else ''}"


def _what_it_costs(lock: Lock, when: str) -> str:
    caps = [money(lock.max_spend)] if lock.max_spend or not lock.plan_tokens else []
    caps += [f"{lock.plan_tokens:,} tokens of the plan"] if lock.plan_tokens else []
    return (
        f"The job starts {when} and makes only the calls that are still due that day (UTC). It "
        f"spends at most {' and '.join(caps)} a day."
    )
