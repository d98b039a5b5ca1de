import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

import pytest
from automation.fixtures import git, write_program
from harness import BAD, GOOD, TERMS, everything_written, records, run_files, write_questions
from mock_server import Answer, right, wrong
from repositories import ADDS, FORGETS, STUDY, commit, new_repository, write

COMPARE = "compare support support --baseline-ref main --json"
FREE = "--questions questions.csv --grader number --price 0,0 --concurrency 1 --baseline-ref main"
APP = "from shop import add\ndef ask(question): return add(question)"

needs_shell = pytest.mark.skipif(os.name == "nt", reason="needs links and a shell")


@pytest.fixture(autouse=True)
def repository(cli, server, monkeypatch, tmp_path_factory):
    server.script = lambda asked: wrong(asked) if "Guess" in asked.prompt else right(asked)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("scratch")))
    write_questions(12)
    new_repository()


def scores(result):
    assert result.code != 2, result.err
    return [
        result.json[f"{side}_arm"]["pass_rate"]["estimate"] for side in ("baseline", "candidate")
    ]


def programs(cli, arm="python/app.py:ask"):
    return cli(f"compare '{arm}' '{arm}' {FREE} --json")


def git_files():
    return {path: path.read_bytes() for path in Path(".git").rglob("*") if path.is_file()}


def test_an_edited_prompt_is_compared_with_the_commits_and_git_is_left_alone(cli, monkeypatch):
    write({"evals/nerfwatch.toml": STUDY, "evals/prompt.txt": "Add."})
    write({".gitattributes": "*.txt export-ignore"})
    write_questions(12, "evals/questions.csv")
    base = commit()
    for text, then in [("Stashed.", "stash"), ("Staged.", "add")]:
        write({"evals/prompt.txt": text})
        git(then, *["."] * (then == "add"))
    write({"evals/prompt.txt": "Guess."})
    before = git_files()
    with monkeypatch.context() as patch:
        patch.chdir("evals")
        result = cli(f"{COMPARE} --markdown summary.md")
        assert cli("reproduce").code == cli("report").code == 0
    assert (result.code, scores(result)) == (1, [100, 0])
    assert result.json["baseline"] == f"support@{base[:7]}"
    assert git_files() == before
    assert Path("evals/prompt.txt").read_text("utf-8") == "Guess."
    assert os.listdir(tempfile.tempdir) == []  # noqa: PTH208
    assert tempfile.tempdir not in everything_written(Path("evals")) + result.out + result.err


def test_settings_and_prompt_options_are_the_commits_too(cli, server):
    write({"nerfwatch.toml": STUDY, "prompt.txt": "Add.", "system.txt": "Old."})
    commit()
    write({"nerfwatch.toml": STUDY.replace(GOOD, BAD), "system.txt": "New."})
    options = f"--baseline-system {Path('system.txt').absolute()} --candidate-system system.txt"
    assert cli(f"estimate support support --baseline-ref main {options}").code == 0
    cli(f"{COMPARE} {options}")
    sent = {(asked.model, asked.body["messages"][0]["content"]) for asked in server.asked}
    assert sent == {("good", "Old."), ("bad", "New.")}


@pytest.mark.parametrize("arm", ["python/app.py:ask", "command/{python} {here}/main.py"])
def test_a_programs_modules_and_files_are_the_commits(cli, arm):
    main = "import app, sys; print(app.ask(sys.stdin.read()))"
    shop = "def add(q): return int(q.split()[2]) * int(open('data/factor').read())"
    write({"app.py": APP.replace("add(question)", "str(add(question))"), "main.py": main})
    write({"shop.py": shop, "data/factor": "2"})
    write_questions(3)
    commit()
    write({"data/factor": "3", "shop.py": shop + " + 1"})
    result = programs(cli, arm.format(python=sys.executable, here=Path.cwd()))
    assert scores(result) == [100, 0]
    assert tempfile.tempdir not in everything_written() + result.out


FINDER = """
import sys
from importlib.util import spec_from_file_location
class Finder:
    def find_spec(name, path=None, target=None):
        return spec_from_file_location(name, {init!r}) if name == "shop" else None
sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize("how", ["PYTHONPATH", "pth", "finder", "copied", "copied before the edit"])
def test_an_install_of_the_working_tree_does_not_stand_in_for_the_commit(cli, monkeypatch, how):
    write({"app.py": APP, "src/shop/__init__.py": "from shop.sums import add"})
    write({"src/shop/sums.py": ADDS, ".gitignore": ".venv"})
    commit()
    write({"src/shop/sums.py": FORGETS})
    venv.create(".venv", symlinks=os.name != "nt")
    paths, source = sysconfig.get_paths("venv", {"base": ".venv"}), Path("src").absolute()
    site = paths["purelib"]
    monkeypatch.setenv("NERFWATCH_PYTHON", str(Path(paths["scripts"], "python")))
    if how == "PYTHONPATH":
        monkeypatch.setenv(how, str(source))
    elif how == "pth":
        write({f"{site}/shop.pth": str(source)})
    elif how == "finder":
        finder = FINDER.format(init=str(source / "shop/__init__.py"))
        write({f"{site}/shop.pth": "import finder", f"{site}/finder.py": finder})
    else:
        shutil.copytree(source / "shop", f"{site}/shop")
        if how == "copied before the edit":
            write({f"{site}/shop/sums.py": ADDS})
        origin = json.dumps({"url": Path.cwd().as_uri(), "dir_info": {}})
        write({f"{site}/shop-1.dist-info/direct_url.json": origin})
        write({f"{site}/shop-1.dist-info/RECORD": "shop/__init__.py,,\n"})
    assert scores(programs(cli)) == [100, 0]


@needs_shell
def test_links_variables_submodules_and_workspaces_lead_to_the_commit(cli, monkeypatch, tmp_path):
    files = ("'link'", "os.environ['DATA']", "'part/n'", "'node_modules/own/n'", "'.env'")
    reads = f"[open(file).read() for file in ({', '.join(files)})]"
    write({"app.py": f"import os\ndef ask(q): return ''.join({reads})"})
    write({"own/n": "1", "part/n": "1", ".env": "1", ".gitignore": "node_modules\n.env"})
    write({"questions.csv": "question,answer\nA?,11111\nB?,11111\n", "node_modules/.keep": ""})
    Path("link").symlink_to(tmp_path / "own/n")
    Path("node_modules/own").symlink_to("../own")
    monkeypatch.setenv("DATA", str(tmp_path / "own/n"))
    with monkeypatch.context() as patch:
        patch.chdir("part")
        new_repository()
        commit()
    commit()
    write({"own/n": "2", "part/n": "2"})
    assert scores(programs(cli)) == [100, 0]


def test_a_baseline_that_crashes_is_no_pass(cli):
    write({"app.py": APP, "shop.py": "def add(q): return open('built').read()"})
    commit()
    write({"shop.py": ADDS})
    assert programs(cli).code in (2, 3)


@pytest.mark.parametrize("gate", ["", "--baseline-gate"])
def test_a_run_resumes_but_not_after_the_commit_moved(cli, server, gate):
    write({"nerfwatch.toml": STUDY, "prompt.txt": "Add."})
    commit()
    write({"prompt.txt": "Add up."})
    command = f"{COMPARE} --concurrency 1 --max-rounds 1 {gate}"
    server.script = lambda asked: right(asked) if asked.number < 10 else Answer(status=401)
    cli(command)
    assert 0 < len(records()) < 12
    git("commit", "--allow-empty", "-m", "Another")
    cli(command)
    assert len(run_files()) == 2
    git("reset", "HEAD~1")
    server.script = right
    cli(command)
    assert (len(run_files()), len(records())) == (2, 36)


def test_programs_resume_until_a_module_is_edited(cli):
    write({"app.py": APP, "shop.py": ADDS, "grader.py": "def crash(reply, question): 1 / 0"})
    commit()
    for edit, runs in [("", 1), ("", 1), ("  # Edited.", 2)]:
        write({"shop.py": ADDS + edit, "result.json": os.urandom(8).hex()})
        arms = "python/app.py:ask python/app.py:ask"
        assert "ZeroDivision" in cli(f"compare {arms} {FREE} --grader python/grader.py:crash").err
        assert len(run_files()) == runs


def test_each_side_is_sent_its_own_prompt_of_a_promptfoo_config(cli):
    tests = [
        {"vars": {"n": n}, "assert": [{"type": "contains", "value": f": {2 * n}"}]}
        for n in range(1, 13)
    ]
    config = {"prompts": ["file://prompt.txt"], "tests": tests}
    write({"promptfooconfig.yaml": json.dumps(config), "prompt.txt": "What is {{n}} + {{n}}?"})
    commit()
    write({"prompt.txt": "Guess. What is {{n}} + {{n}}?"})
    command = f"compare {GOOD} {GOOD} --questions promptfooconfig.yaml --price 0,0 --json"
    for gate in ("", "--baseline-gate"):
        result = cli(f"{command} --baseline-ref main {gate}")
        assert scores(result) == [100, 0] and "also edits" not in result.out
    write({"promptfooconfig.yaml": json.dumps(config | {"prompts": ["A {{n}}", "B {{n}}"]})})
    assert cli(f"{command} --baseline-ref main").refused("both sides would be sent the same")


def test_questions_that_git_does_not_carry_are_the_working_trees(cli):
    write({"nerfwatch.toml": STUDY, "prompt.txt": "Add.", ".gitignore": "questions.csv"})
    commit()
    write({"prompt.txt": "Guess."})
    assert cli(f"{COMPARE} --baseline-gate").code == 1
    assert len(run_files()) == 1


def test_what_the_commit_lacks_is_named(cli, server, monkeypatch):
    write({"nerfwatch.toml": STUDY})
    at = f"main ({commit()[:7]})"
    write({"prompt.txt": "Add.", "app.py": APP, "new/questions.csv": ""})
    write({"nerfwatch.toml": f'{STUDY}[arms.fresh]\nmodel = "{GOOD}"'})
    assert cli(COMPARE).refused(at, "prompt.txt")
    assert cli("compare fresh fresh --baseline-ref main").refused(at, '"fresh"')
    assert programs(cli).refused("app.py is not in", at)
    assert programs(cli, f"command/{sys.executable} app.py").refused("app.py is not in", at)
    for ref in ("nope", "--all", "", "main:nerfwatch.toml"):
        assert cli(f"compare a b --baseline-ref={ref}").refused(f'no commit "{ref}"')
    assert cli(f"compare {GOOD} {GOOD} --baseline-ref main --from a.csv").refused("--from")
    assert cli(f"compare {GOOD} {GOOD} {TERMS} --baseline-gate").refused("--baseline-ref")
    monkeypatch.chdir("new")
    assert cli(COMPARE).refused("This folder is not in", at)
    assert server.asked == []


def test_a_shallow_clone_and_a_plain_folder_are_explained(cli, monkeypatch, tmp_path_factory):
    commit(), commit()
    git("clone", "--depth=1", Path.cwd().as_uri(), clone := tmp_path_factory.mktemp("clone"))
    monkeypatch.chdir(clone)
    assert cli("compare a b --baseline-ref HEAD~1").refused("shallow", "fetch-depth")
    monkeypatch.chdir(tmp_path_factory.mktemp("plain"))
    assert cli(COMPARE).refused("needs a git repository")


def test_ignored_data_is_there_for_both_sides_but_no_built_code_or_cache(cli):
    data = ["index/deep/n.json", "n.db", "new/n.db", "only/n.db"]
    others = ["build/n.js", "index/made.py", ".cache/n", "llm_cache.db", "env/n"]
    app = f"""import os
def ask(q):
    seen = [name for name in {data + others} if os.path.exists(name)]
    open("n.db", "w").write(str(len(seen)))
    return "1" if seen == {data} else "0"
"""
    write({"app.py": app, ".gitignore": "index\n*.db\nbuild\n.cache\nenv"})
    write({"questions.csv": "question,answer\nA?,1\nB?,1\n"})
    commit()
    write(dict.fromkeys([*data, *others, "env/pyvenv.cfg"], "mine"))
    write({"app.py": "def ask(q): return '0'"})
    assert scores(programs(cli)) == [100, 0]
    assert Path("n.db").read_text("utf-8") == "mine"


def ones(files, questions=2):
    """Commits `files`, with questions whose answer is 1."""
    rows = "".join(f"Question {n}?,1\n" for n in range(questions))
    write({"questions.csv": f"question,answer\n{rows}", **files})
    commit()


def is_stopped(result, *words):
    """Whether it ended with an error that has `words`, and left no verdict on record."""
    assert result.code == 2 and not records("verdict"), result
    return all(word in result.err.splitlines()[-1] for word in words)


@needs_shell
@pytest.mark.parametrize(("data", "advice"), [("n.txt", "git add"), ("build/n.txt", "afresh")])
def test_a_baseline_that_needs_a_file_of_unknown_side_is_stopped(cli, data, advice):
    ones({"app.sh": f"cat {data} || echo 0", ".gitignore": "build"})
    write({data: "1", "app.sh": "echo 0"})
    assert is_stopped(programs(cli, "command/sh app.sh"), data, advice)


@needs_shell
def test_a_harmless_change_passes_among_stray_files_and_old_builds(cli):
    app = "mkdir -p build; cp n.txt build/n.txt; cat build/n.txt; echo asked >> log.txt"
    ones({"app.sh": app, "n.txt": "1", "README": f"cd {Path.cwd()}", ".gitignore": "build"}, 10)
    write(dict.fromkeys(["README", "notes.txt", "log.txt", "build/n.txt", "build/old"], "0"))
    result = cli(f"compare 'command/sh app.sh' 'command/sh app.sh' {FREE} --max-drop 50 --json")
    assert (result.code, scores(result)) == (0, [100, 100])


@needs_shell
@pytest.mark.parametrize("top", ["{here}", "$HOME/{here.name}"])
def test_a_full_path_written_in_the_program_leads_to_the_commit(cli, monkeypatch, top):
    monkeypatch.setenv("HOME", str(Path.cwd().parent))
    new_repository()
    ones({"app.sh": f'cat "{top.format(here=Path.cwd())}/n.txt"', "n.txt": "1"})
    write({"n.txt": "0"})
    for _ in range(2):
        assert scores(programs(cli, "command/sh app.sh")) == [100, 0]
    assert len({header["identity"] for header in records("run")}) == 1


@pytest.mark.parametrize("gate", ["", "--baseline-gate"])
def test_python_that_works_out_a_path_to_an_edited_file_is_stopped(cli, gate):
    path = f"os.path.join(*{Path('n.txt').absolute().parts!r})"
    ones({"app.py": f"import os\ndef ask(q): return open({path}).read()", "n.txt": "1"})
    write({"n.txt": "0"})
    result = cli(f"compare python/app.py:ask python/app.py:ask {FREE} {gate}")
    assert is_stopped(result, "your edited n.txt")


@needs_shell
@pytest.mark.parametrize("python", ["python -I", "python -sE", "PYTHONPATH=. python"])
def test_python_that_is_cut_off_from_the_commit_is_stopped_if_that_matters(cli, python):
    venv.create(".venv", symlinks=True)
    site = sysconfig.get_paths("venv", {"base": ".venv"})["purelib"]
    write({f"{site}/shop.pth": str(Path("src").absolute()), ".gitignore": ".venv\n__pycache__"})
    app = f"PATH={Path.cwd()}/.venv/bin\n{python} main.py"
    main = "import shop; print(shop.n)"
    ones({"app.sh": app, "main.py": main, "src/shop/__init__.py": "n = 1", "test_shop.py": ""})
    write({"src/shop/__init__.py": "n = 0  # Edited."})
    assert is_stopped(programs(cli, "command/sh app.sh"), "src/shop/__init__.py", "-I")
    git("restore", ".")
    write({"main.py": f"{main}  # Edited.", "test_shop.py": "# Edited."})
    assert scores(programs(cli, "command/sh app.sh")) == [100, 100]


@needs_shell
@pytest.mark.parametrize(
    ("installed", "files", "options"),
    [
        ("echo 0", {}, ""),
        (". ./settings.ini; echo 0", {"Cargo.toml": 'name = "shop"'}, ""),
        (". ./settings.ini; echo 0", {}, "--baseline-source main.rs"),
    ],
    ids=["reads nothing", "named in a manifest", "has sources"],
)
def test_a_program_that_is_installed_elsewhere_is_stopped(
    cli, monkeypatch, installed, files, options
):
    write_program(Path.home() / "shop", installed)
    monkeypatch.setenv("PATH", f"{Path.home()}{os.pathsep}{os.environ['PATH']}")
    ones({"main.rs": "1", "settings.ini": "a=1", **files})
    write({"main.rs": "0"})
    result = cli(f"compare command/shop command/shop {FREE} {options}")
    assert is_stopped(result, "did not run the commit's files")


@needs_shell
def test_someone_elses_program_may_be_compared_on_the_commits_prompt_or_settings(cli):
    ones({"prompt.txt": "1", "settings.ini": "echo 1"})
    write({"prompt.txt": "0", "settings.ini": "echo 0"})
    prompts = "--baseline-prompt prompt.txt --candidate-prompt prompt.txt"
    result = cli(f"compare 'command/head -c1' 'command/head -c1' {FREE} {prompts} --json")
    assert scores(result) == [100, 0]
    assert scores(programs(cli, 'command/sh -c ". ./settings.ini"')) == [100, 0]


SERVER = """import socket
listening = socket.create_server(("127.0.0.1", 0))
print(listening.getsockname()[1])
input()
"""


@needs_shell
def test_a_server_that_runs_from_the_working_tree_is_not_taken_for_the_commit(cli):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-uSc", SERVER], **pipes) as running:
        url = f"http://127.0.0.1:{int(running.stdout.readline())}"
        ones({"client.sh": f"echo 1  # From {url}", "other.sh": "echo 1"})
        assert is_stopped(programs(cli, "command/sh client.sh"), f"process {running.pid}")
        assert is_stopped(cli(f"compare {GOOD} {GOOD} {FREE} --base-url {url}/v1"), "The server")
        assert scores(programs(cli, "command/sh other.sh")) == [100, 100]


def test_an_async_function_keeps_one_loop_for_all_its_calls(cli):
    app = """import asyncio
first = []
async def ask(q):
    first.append(asyncio.get_running_loop())
    return str(len(set(first)))
"""
    ones({"app.py": app})
    assert scores(programs(cli)) == [100, 100]


@needs_shell
def test_where_reads_leave_no_trace_every_stray_file_counts_as_read(cli, monkeypatch):
    monkeypatch.setattr("nerfwatch.programs.witness._was_read", lambda file: False)  # As noatime.
    ones({"app.sh": "echo 1"})
    write({"notes.txt": ""})
    assert is_stopped(programs(cli, "command/sh app.sh"), "notes.txt")
    Path("notes.txt").unlink()
    assert scores(programs(cli, "command/sh app.sh")) == [100, 100]


def test_keys_that_git_does_not_ignore_and_a_comment_on_python_stop_nothing(cli):
    app = f"# Never run this with python -E.\nopen('.env').read()\n{APP}"
    write({"app.py": app, "shop.py": ADDS, "tools/tidy.py": "pass"})
    commit()
    write({".env": "NAME=made-up", "tools/tidy.py": "print()"})
    assert scores(programs(cli)) == [100, 100]
