"""The provider inside Inspect itself."""

import asyncio
import subprocess
import sys

import inspect_ai
import pytest
from claudecode.fixtures import MODEL
from claudecode.messages_api import Answer
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig, get_model
from inspect_ai.scorer import match

import nerfwatch.providers.claudecode.inspect_api  # noqa: F401
from nerfwatch.errors import NerfwatchError


def test_a_plain_eval_scores_a_reply_and_not_another_models(newest_cli, messages_api, tmp_path):
    messages_api.respond = lambda request: Answer(model="other" if "B" in request.texts else None)
    task = inspect_ai.Task([Sample("A", target="42"), Sample("B", target="42")], scorer=match())
    (log,) = inspect_ai.eval(
        task,
        model=f"claudecode/{MODEL}",
        system_message="Be brief.",
        reasoning_effort="low",
        max_tokens=2000,
        fail_on_error=False,
        log_dir=str(tmp_path / "logs"),
        display="none",
    )
    answered, rejected = log.samples
    assert answered.scores["match"].value == "C"
    assert answered.output.usage.total_tokens == 35
    assert "another model" in rejected.error.message and not rejected.scores
    request = messages_api.requests[0]
    assert (request.body["max_tokens"], request.body["output_config"]["effort"]) == (2000, "low")
    assert request.texts.count("Be brief.") == 1


@pytest.mark.parametrize("setting", [{"temperature": 0}, {"stop_seqs": ["x"]}])
def test_a_setting_that_would_be_dropped_is_an_error(newest_cli, setting):
    model = get_model(f"claudecode/{MODEL}", memoize=False)
    with pytest.raises(NerfwatchError, match=next(iter(setting))):
        asyncio.run(model.generate("Why?", config=GenerateConfig(**setting)))


def test_the_package_loads_without_inspect():
    program = "import sys, nerfwatch.providers.claudecode; sys.exit('inspect_ai' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
