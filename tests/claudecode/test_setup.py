"""Finding, pinning and installing the CLI, and logging in."""

import re

import pytest
from claudecode.fixtures import KEY, arm, ask, store_login, write_script

from nerfwatch.errors import NerfwatchError
from nerfwatch.providers.claudecode import ClaudeCode, install, login, pin
from nerfwatch.providers.claudecode.binary import OLDEST
from nerfwatch.providers.claudecode.isolation import own_folder


def test_pinning_resolves_an_alias_without_a_call(each_cli, messages_api):
    pinned = pin(arm("opus"))
    assert re.fullmatch(r"claudecode/claude-opus-\d[\d-]*", pinned.model)
    assert (pinned.cli_version, pinned.route) == (each_cli.version, "subscription")
    assert messages_api.requests == []
    unpinned = ClaudeCode(arm("opus"))
    assert unpinned.harness == ClaudeCode(pinned).harness
    reply = ask(unpinned)
    assert (reply.served_model, reply.rejection) == (pinned.model_id, None)


@pytest.mark.parametrize("model", ["claude-opus-4-1", "claude-opus-5-5[1m]"])
def test_a_full_model_id_is_never_swapped(each_cli, model):
    reply = ask(arm(model))
    assert (reply.served_model, reply.rejection) == (model.removesuffix("[1m]"), None)


def test_a_pin_refuses_another_version_until_its_own_is_installed(
    cli_copies, claude_home, monkeypatch
):
    monkeypatch.setenv("PATH", str(cli_copies["newest"].path.parent))
    with pytest.raises(NerfwatchError, match=f"`nerfwatch claude install {OLDEST}`"):
        ClaudeCode(arm(cli_version=OLDEST))
    (own_folder("versions") / OLDEST).symlink_to(cli_copies["oldest"].path.parent)
    assert ClaudeCode(arm(cli_version=OLDEST)).harness["cli_version"] == OLDEST
    assert pin(arm()).cli_version == cli_copies["newest"].version
    assert install(OLDEST).samefile(cli_copies["oldest"].path)  # There is no npm on this PATH.


@pytest.mark.parametrize(
    ("script", "advice"),
    [
        ("exit 1", "No working Claude Code"),
        ("echo '2.1.99 (Claude Code)'", "2.1.99 is too old"),
        ("echo '9.0.0 (Claude Code)'", "did not send a trial question"),
    ],
)
def test_a_cli_that_cannot_be_trusted_is_refused(claude_home, monkeypatch, script, advice):
    monkeypatch.setenv("NERFWATCH_CLAUDE", str(write_script(claude_home / "claude", script)))
    with pytest.raises(NerfwatchError, match=advice):
        ClaudeCode(arm())


@pytest.mark.parametrize(
    ("version", "advice"),
    [("../x", "not a version"), ("1.0.0", "too old"), ("9.9.9", r"could not fetch.*\(ETARGET\)")],
)
def test_a_failed_install_says_why_and_leaves_no_copy(claude_home, monkeypatch, version, advice):
    npm = write_script(claude_home / "bin" / "npm", "echo 'npm error code ETARGET' >&2; exit 1")
    monkeypatch.setenv("PATH", str(npm.parent))
    with pytest.raises(NerfwatchError, match=advice):
        install(version)
    assert not any(path.is_dir() for path in own_folder("versions").iterdir())


def test_login_signs_in_to_nerfwatchs_own_folder(newest_cli, claude_home, tmp_path, monkeypatch):
    # A script stands in for the browser sign-in, and hands every other command to the real CLI.
    account = tmp_path / "account"
    sign_in = f'env > {tmp_path}/seen; cp -R {account}/. "$CLAUDE_CONFIG_DIR"; exit'
    body = f'if [ "$2" = login ]; then {sign_in}; fi\nexec "{newest_cli.path}" "$@"'
    monkeypatch.setenv("NERFWATCH_CLAUDE", str(write_script(tmp_path / "claude", body)))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(claude_home / ".claude"))
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    account.mkdir()
    with pytest.raises(NerfwatchError, match="did not finish"):
        login()
    store_login(account)
    login()
    assert "made-up" not in (tmp_path / "seen").read_text("utf-8")
    assert not list(claude_home.glob(".claude*"))
    assert own_folder("login").stat().st_mode & 0o077 == 0
    monkeypatch.delenv("CLAUDE_CODE_OAUTH_TOKEN")
    assert ask(arm()).text == "42"
