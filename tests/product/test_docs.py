"""The docs' examples run in order, against the models of example_models.py, and end as stated.

A command must exit with 0, unless a comment on it or on the line above says otherwise. One that
gives a verdict must have that comment: `# exits 1 on regression`, `# exits 3 while collecting`.

A `text` block straight after an `sh` or `python` block shows its output. Each line must be one that
was printed, though figures may differ and … stands for words left out.
"""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
from example_models import ExampleModels
from harness import KEY, run_files

ROOT = Path(__file__).parents[2]
GUIDES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*GUIDES, ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*/*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$(?:\s*```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
EXPECTED = re.compile(r"# exits (\d) (?:on|while) ([\w-]+)")
VERDICT_COMMANDS = ("compare", "verify", "status", "check")
PRIVATE_WORDS = re.compile(
    r"\b(?:arms?|budgets?|MDE|harness|stakes?|(?:fixed|window|sequential) rule|McNemar)\b"
    r"|\bp ?[=<]",
    re.IGNORECASE,
)


def blocks(page, *languages):
    """The language, code and shown output of each block."""
    return [found for found in BLOCK.findall(page.read_text("utf-8")) if found[0] in languages]


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def pages_with(*languages):
    return each_of([page for page in PAGES if blocks(page, *languages)])


@pytest.fixture
def reader(cli, server, monkeypatch):
    """A reader's machine: keys, a git repository, and two services with made-up names."""
    server.script = ExampleModels(monkeypatch)
    for service in ("EXAMPLE", "RESELLER"):
        monkeypatch.setenv(f"{service}_BASE_URL", f"{server.url}/{service.lower()}/v1")
        monkeypatch.setenv(f"{service}_API_KEY", KEY)
    subprocess.run(["git", "init", "--quiet"], check=True)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Reader")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "reader@example.com")


@pages_with("sh", "python")
def test_the_examples_end_as_the_page_says(page, reader, cli, server, monkeypatch, capsys):
    for language, code, shown in blocks(page, "sh", "python"):
        if language == "python":
            printed = run_python(code, capsys)
        else:
            printed = run_sh(code, cli, monkeypatch)
        for line in filter(str.strip, shown.splitlines()):
            assert is_among(line, printed), f"{line}\nis not in\n{printed}"
        real_names = {asked.model for asked in server.asked if re.search(r"\d", asked.model)}
        assert not [name for name in real_names if name in shown], "A mock's result, a real name"


def run_python(code, capsys):
    capsys.readouterr()
    exec(code, names := {})
    for name in list(names):
        if name.startswith("test_"):
            names[name]()
    return capsys.readouterr().out


def run_sh(code, cli, monkeypatch):
    printed, above = "", ""
    for line in code.replace("\\\n", "").splitlines():
        program, *words = shlex.split(line, comments=True) or [""]
        if program == "nerfwatch":
            printed += run_nerfwatch(words, EXPECTED.search(f"{above} {line}"), cli)
        elif program == "cd":
            monkeypatch.chdir(*words)
        else:
            subprocess.run(line, shell=True, check=True)
        above = "" if program else line
    return printed


def run_nerfwatch(words, expected, cli):
    command, runs_before = shlex.join(words), run_files()
    result = cli(command)
    assert result.code == (int(expected[1]) if expected else 0), (command, result)
    stores_a_reference = words[0] == "verify" and words[2:3] == ["--stored"] and not expected
    if words[0] not in VERDICT_COMMANDS or stores_a_reference:
        return result.out
    # Asking again would buy a new run, so the verdict of a run comes from the ledger.
    if run_files() != runs_before:
        verdict = cli("runs").out.split()[-1]
    else:
        verdict = cli(f"{command} --json").json["verdict"]
    assert expected, f"Add to {command}: # exits {result.code} on {verdict}"
    assert verdict == expected[2], (command, result)
    if not {"--details", "--json"} & set(words):
        assert len(result.out.splitlines()) <= 12, result.out
        assert not PRIVATE_WORDS.search(result.out), result.out
    return result.out


def is_among(shown, printed):
    def wording(text):
        return " ".join(re.sub(r"\d+(?:[.,]\d+)*", "0", text).split())

    pattern = ".*".join(re.escape(wording(part)) for part in shown.split("…"))
    return any(re.fullmatch(pattern, wording(line)) for line in printed.splitlines())


@each_of(GUIDES)
def test_a_guide_is_under_1200_words(page):
    assert len(page.read_text("utf-8").split()) < 1200


@pages_with("console")
def test_commands_that_need_a_real_account_or_machine_at_least_parse(page, cli):
    for _, code, _ in blocks(page, "console"):
        for line in re.findall(r"^\$ nerfwatch (.*)", code, re.MULTILINE):
            words = shlex.join(shlex.split(line, comments=True))
            assert cli(f"{words} --help").out.startswith("Usage"), line


@pages_with("toml")
def test_the_configurations_are_valid(page, cli):
    for _, code, _ in blocks(page, "toml"):
        Path("nerfwatch.toml").write_text(code, encoding="utf-8")
        assert cli("runs").code == 0


@each_of(PAGES)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_installs_the_uv_that_ci_does():
    pinned = re.search(r"^uv=(.*)", (ROOT / ".ci/run").read_text("utf-8"), re.MULTILINE)[1]
    installed = re.findall(r"pip install .*?\.uv (\S+)", (ROOT / "README.md").read_text("utf-8"))
    assert set(installed) == {f"uv=={pinned}"}
