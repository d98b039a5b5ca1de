"""The compare and verify demos: ordinary runs, whose models are on this machine."""

from pathlib import Path

import tomli_w

from nerfwatch.demo import local_model
from nerfwatch.demo.questions import demo_questions
from nerfwatch.errors import NerfwatchError
from nerfwatch.files import write_file
from nerfwatch.jobs.compare import Compared, run_comparison
from nerfwatch.jobs.verify import Verified, run_verification
from nerfwatch.ledger import Ledger
from nerfwatch.providers import Arm
from nerfwatch.questions import write_questions
from nerfwatch.sampling import say
from nerfwatch.study import CONFIG, Config, Study

_MARK = "# Written by nerfwatch demo.\n"
_PREPARING = "Preparing the model. The first time, this downloads about 270 MB."
# So small a model does not keep to one word, and the first token is what tells.
_PROBE_TOKENS = 8


def run_compare_demo(folder: Path) -> Compared:
    config = folder / CONFIG
    if config.exists() and not config.read_text("utf-8").startswith(_MARK):
        raise NerfwatchError(f"{folder} already holds a study. Choose another folder with --out.")
    say(_PREPARING)
    local_model.prepare()
    settings = {"max_tokens": local_model.MAX_TOKENS, "temperature": local_model.TEMPERATURE}
    models = (local_model.BASELINE, local_model.CANDIDATE)
    arms = {m.partition("/")[2]: {"model": m, "price": [0, 0], **settings} for m in models}
    table = {"questions": "questions.jsonl", "limits": {"concurrency": 32}, "arms": arms}
    write_file(config, _MARK + tomli_w.dumps(table))
    write_questions(folder / "questions.jsonl", demo_questions())
    study = Study.open(folder)
    return run_comparison(study, {name: study.arm(name) for name in arms})


def run_verify_demo(folder: Path) -> Verified:
    say(_PREPARING)
    models = (local_model.BASELINE, f"{local_model.BASELINE}-4bit")
    arms = {model: Arm(model=model, max_tokens=_PROBE_TOKENS) for model in models}
    return run_verification(Study(folder, Config(), Ledger(folder / ".nerfwatch")), arms, cap=0)
