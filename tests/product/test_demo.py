import re
from pathlib import Path

import pytest

pytest.importorskip("ctranslate2", reason="Needs the demo extra.")
README = Path(__file__).parents[2] / "README.md"


def wording(text):
    return " ".join(re.sub(r"\d+%", "N%", text).split())


def test_the_demo_finds_the_damage_to_a_real_model_and_reproduces(cli, monkeypatch):
    result = cli("demo")
    assert (result.code, result.out[:10]) == (0, "Regression")
    assert wording(result.out.splitlines()[0]) in wording(README.read_text("utf-8"))
    monkeypatch.chdir("nerfwatch-demo")
    assert Path("report.html").exists()
    assert "regression, reproduced bit for bit" in cli("reproduce").out
