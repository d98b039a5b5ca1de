import gc
import os
import random
import re
import shlex
import sys
import tempfile

import pytest
from harness import KEY, Result, write_questions
from mock_server import MockServer
from platformdirs import user_cache_path

from nerfwatch.cli import main

_PROVIDER_SETTING = re.compile(
    r"ANTHROPIC|OPENAI|GOOGLE|GEMINI|CLAUDE|AWS|AZURE|INSPECT|NERFWATCH|GITHUB_|XDG_"
    r"|VERTEX|CLOUD_ML|CLOUDFLARE|OLLAMA|(KEY|TOKEN|SECRET|PASSWORD|BASE_URL)$"
)
_DOWNLOADS = user_cache_path()

# Container images often turn bytecode off, and each process that a test starts would then compile
# every library again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# There is a worker for each core already, and idle BLAS and OpenMP threads spin.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# As in the `nerfwatch` program, which the `cli` fixture enters further in.
gc.set_threshold(50_000)


def pytest_configure():
    """On tables this small, polars' threads only wait for each other. Child processes keep them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POLARS_MAX_THREADS", "1")
        import polars

        polars.thread_pool_size()


def pytest_collection_finish():
    """What has been imported lives to the end, so the collector need not search it."""
    gc.freeze()


@pytest.fixture(autouse=True)
def own_home(monkeypatch, tmp_path_factory):
    """No test sees a real credential or home folder. Downloads are shared between tests."""
    for name in filter(_PROVIDER_SETTING.search, list(os.environ)):
        monkeypatch.delenv(name)
    home = tempfile.mkdtemp(prefix="home", dir=tmp_path_factory.getbasetemp())
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, home)
    # A cloud's library that finds no credential would otherwise ask the machine's own service.
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("XDG_CACHE_HOME", str(_DOWNLOADS))


@pytest.fixture(autouse=True)
def seeded_secrets(monkeypatch, request):
    """Secrets seed panels, probes and checks, so new ones would make a verdict a matter of luck."""
    draw = random.Random(request.node.nodeid)
    monkeypatch.setattr("secrets.token_hex", lambda size: draw.randbytes(size).hex())


@pytest.fixture
def server(own_home, monkeypatch):
    server = MockServer()
    for name, value in server.environment(KEY).items():
        monkeypatch.setenv(name, value)
    yield server
    server.close()


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a `nerfwatch` command line in a folder that has 40 questions in questions.csv."""
    monkeypatch.chdir(tmp_path)
    write_questions(40)

    def run(command):
        capsys.readouterr()
        code = main(shlex.split(command))
        result = Result(code, *capsys.readouterr())
        assert "nerfwatch has a bug" not in result.err, result.err
        return result

    return run


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr("nerfwatch.sampling.buyer._FIRST_WAIT", 0.001)
