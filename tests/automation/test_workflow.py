import json
import os
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from automation.fixtures import (
    QUESTIONS,
    REPOSITORY,
    git,
    needs_actionlint,
    one_call_at_a_time,
    write_program,
)
from automation.runner import Runner
from harness import KEY, everything_written, records
from mock_server import right

SOURCE = "https://example.invalid/someone/nerfwatch@0123abc"
SCHEDULE = f"schedule --with github --source {SOURCE} --yes"


@pytest.fixture
def job(cli, remote, inbox, tmp_path):
    """Gives a runner with a fresh clone, and the steps for it."""
    one_call_at_a_time()
    assert cli(SCHEDULE).code == 0
    git("add", ".")
    git("commit", "-m", "Schedule the study")
    git("push")
    secrets = os.environ | {"NERFWATCH_PANEL_KEY": Path("private/panel.key").read_text("utf-8")}

    def fresh(name, **changed):
        git("clone", remote, clone := tmp_path / name)
        workflow = yaml.safe_load((clone / ".github/workflows/nerfwatch.yml").read_bytes())
        context = {f"secrets.{name}": value for name, value in (secrets | changed).items()}
        runner = Runner(clone, tmp_path / f"{name}-temp", context)
        runner.environment |= workflow["jobs"]["run"]["env"]
        return runner, workflow["jobs"]["run"]["steps"]

    return fresh


def test_a_killed_job_loses_nothing_and_the_next_buys_only_the_rest(cli, server, job):
    (first, steps), (second, _) = job("first"), job("second")

    def die_midway(asked):
        if asked.number == 3:
            first.process.kill()
        return right(asked)

    server.script = die_midway
    assert first.run(steps) != 0
    assert second.run(steps) == 0, second.log
    assert len(server.asked) == QUESTIONS + 1
    assert f"nerfwatch[alerts] @ git+{SOURCE}" in (first.temp / "pip").read_text("utf-8")

    git("pull")
    assert (len(records()), cli("reproduce").code) == (QUESTIONS, 0)
    public = git("log", "--patch", "origin/main") + first.log + second.log
    artifacts = [runner.temp / "nerfwatch-replies.enc" for runner in (second, first, first)]
    public += "".join(path.read_text("utf-8") for path in artifacts)
    key = Path("private/panel.key").read_text("utf-8")
    assert not any(secret in public for secret in (KEY, key, "What is", "ANSWER", "hook-secret"))
    assert f"Added {QUESTIONS} replies" in cli(f"unpack {' '.join(map(str, artifacts))}").out
    assert cli("reproduce").code == 0


def test_it_fires_six_times_a_day_and_tells_the_run_when_that_was_not_by_hand(job):
    runner, steps = job("first")
    workflow = yaml.safe_load(Path(".github/workflows/nerfwatch.yml").read_bytes())
    assert workflow["on"]["schedule"][0]["cron"].endswith(" 0,6,12,18,20,22 * * *")
    write_program(runner.temp / "bin/nerfwatch", 'echo "$@"')
    runner.run(steps[:4])
    runner.context["github.event.schedule"] = "5 0 * * *"
    runner.run(steps[3:4])
    assert runner.log == "run --push\nrun --push --scheduled\n"
    assert "--exclude-newer" in (runner.temp / "pip").read_text("utf-8")


def test_a_file_of_credentials_reaches_the_job_as_a_file(cli, remote, tmp_path, monkeypatch):
    monkeypatch.setenv(name := "GOOGLE_APPLICATION_CREDENTIALS", "made up.json")
    assert f"gh secret set {name} < 'made up.json'" in cli(f"{SCHEDULE} --env {name}").out
    workflow = yaml.safe_load(Path(".github/workflows/nerfwatch.yml").read_bytes())
    runner = Runner(tmp_path, tmp_path / "temp", {f"secrets.{name}": '{"made": "up"}'})
    write_program(runner.temp / "bin/nerfwatch", f'cat "${name}"')
    runner.run(workflow["jobs"]["run"]["steps"][:5])
    assert runner.log == '{"made": "up"}'
    assert cli(f"{SCHEDULE} --env AWS_PROFILE").refused("AWS_ACCESS_KEY_ID")


def test_a_job_that_signs_in_to_azure_gets_the_library_for_it(cli, remote):
    assert "azure-identity" not in cli(SCHEDULE).out
    assert '"$PACKAGE" azure-identity' in cli(f"{SCHEDULE} --env AZURE_CLIENT_SECRET").out


def test_results_that_cannot_be_pushed_are_kept_and_not_bought_again(cli, server, job, remote):
    hook = remote / "hooks/pre-receive"
    server.script = lambda asked: write_program(hook, "exit 1") or right(asked)
    first, steps = job("first")
    assert first.run(steps) == 2
    hook.unlink()
    second, _ = job("second")
    assert second.run(steps[:4]) == 2 and "Another machine began" in second.log
    assert len(server.asked) == QUESTIONS
    cli(f"unpack {first.temp / 'nerfwatch-replies.enc'}")
    assert "already done" in cli("run").out


def test_a_wrong_key_is_told_once_over_several_jobs(server, job, inbox):
    for name in ("first", "second"):
        runner, steps = job(name, NERFWATCH_PANEL_KEY="A" * 43 + "=")
        assert runner.run(steps[:4]) == 2 and "NERFWATCH_PANEL_KEY" in runner.log
    assert (server.asked, len(inbox.messages())) == ([], 1)


def test_scheduling_again_changes_nothing_and_removal_leaves_nothing(cli, job):
    assert cli(SCHEDULE).code == 0
    assert git("status", "--porcelain") == ""
    assert KEY not in everything_written()
    assert cli("schedule --with github --remove --yes").code == 0
    assert not [*Path().glob("*.enc"), *Path().glob(".github/workflows/*")]


def test_an_encrypted_panel_of_an_earlier_lock_is_refused(cli, job):
    with Path("private/questions.csv").open("a", encoding="utf-8") as questions:
        questions.write("q99,What is 99 + 99?,198\n")
    cli("lock")
    Path("private/panel.jsonl").unlink()
    assert cli("run").refused("schedule --with github")


def test_a_prompt_that_a_clone_would_lack_is_refused(cli, remote):
    Path("private/system.txt").write_text("Be brief.", encoding="utf-8")
    settings = Path("nerfwatch.toml")
    with_file = b'system_file = "private/system.txt"\nmax_tokens'
    settings.write_bytes(settings.read_bytes().replace(b"max_tokens", with_file))
    assert cli("lock").code == 0
    assert cli(SCHEDULE).refused("private/system.txt")


@pytest.mark.parametrize(
    ("judge", "variable"),
    [
        ("anthropic/bedrock/made-up", "AWS_SECRET_ACCESS_KEY"),
        ("anthropic/vertex/made-up", "ANTHROPIC_VERTEX_PROJECT_ID"),
        ("openai/azure/made-up", "AZURE_TENANT_ID"),
        ("openrouter/made/up", "OPENROUTER_API_KEY"),
    ],
)
def test_a_clouds_variables_and_a_headers_reach_every_job(
    cli, remote, monkeypatch, judge, variable
):
    settings = Path("nerfwatch.toml")
    with_header = b'extra_headers = {X-Team = "${TEAM}"}\nmax_tokens'
    text = settings.read_bytes().replace(b"max_tokens", with_header)
    settings.write_bytes(f'judge = "{judge}"\n'.encode() + text)
    for name in (variable, "TEAM"):
        monkeypatch.setenv(name, "made-up-value")
    assert (locked := cli("lock")).code == 0, locked
    shown = cli(SCHEDULE).out
    assert cli("schedule --with cron --yes").code == 0
    for name in (variable, "TEAM"):
        assert f"secrets.{name} " in shown and "made-up-value" not in shown
        assert f"{name}='made-up-value'" in Path("private/env").read_text("utf-8")


@needs_actionlint
@pytest.mark.parametrize("top", [".", ".."])
def test_actionlint_accepts_the_workflow(cli, watched, top):
    git("init", top)
    assert cli(f"{SCHEDULE} --pages").code == 0
    done = subprocess.run(["actionlint"], cwd=top, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    (workflow,) = Path(top).glob(".github/workflows/*")
    for text in (workflow.read_text("utf-8"), (REPOSITORY / "action.yml").read_text("utf-8")):
        assert not re.search(r"-latest|uses: \S+@v\d+$", text, re.MULTILINE)


def test_the_site_is_deployed_only_if_asked_by_a_job_with_no_secret(cli, remote):
    def jobs():
        return yaml.safe_load(Path(".github/workflows/nerfwatch.yml").read_bytes())["jobs"]

    assert cli(SCHEDULE).code == 0 and list(jobs()) == ["run"]
    assert cli("schedule --with cron --pages").refused("--with github")
    assert "GitHub Actions" in cli(f"{SCHEDULE} --pages").out
    deploy = jobs()["deploy"]
    assert Path(deploy["steps"][1]["with"]["path"], "index.html").exists()
    assert "secrets" not in str(deploy) and deploy["permissions"]["contents"] == "read"

    git("add", ".")
    git("commit", "-m", "Schedule the study")
    assert cli("run --push").code == 0
    assert git("status", "--porcelain") == ""
    (model,) = json.loads(git("show", "main:report/status.json", cwd=remote))["arms"]
    assert model["last_run"] in git("show", f"main:report/{model['page']}", cwd=remote)
    assert "matches the ledger" in cli("reproduce").out

    Path(".github/workflows/docs.yml").write_text("uses: actions/deploy-pages@v4", "utf-8")
    assert cli(f"{SCHEDULE} --pages").refused("docs.yml")


def test_the_source_is_never_a_bare_name_a_credential_or_a_path_outside(cli, remote, monkeypatch):
    origin = {"url": "file:///somewhere", "dir_info": {}}
    installed = SimpleNamespace(read_text=lambda name: json.dumps(origin))
    monkeypatch.setattr("nerfwatch.automation.schedule.source.distribution", lambda name: installed)
    assert cli("schedule --with github").refused("--source")
    moving = ("https://example.invalid/a", "git+https://example.invalid/a@main")
    for source in ("nerfwatch", "https://me:token@example.invalid/a", "../questions.csv", *moving):
        assert cli(f"schedule --with github --source {source}").refused("--source")
    Path("nerfwatch.whl").touch()
    assert "./nerfwatch.whl[alerts]" in cli("schedule --with github --source nerfwatch.whl").out
    origin = {"url": "https://example.invalid/a", "vcs_info": {"commit_id": "abc"}}
    assert "git+https://example.invalid/a@abc" in cli("schedule --with github").out
