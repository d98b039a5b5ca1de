"""A script that serves one Python function: a JSON line in, a JSON line out."""

import asyncio
import importlib.util
import inspect
import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any


def serve(file: Path, name: str) -> None:
    # Whatever the function prints goes to standard error, clear of the answers.
    answers = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8")
    os.dup2(2, 1)
    try:
        function = _load(file, name)
    except Exception as error:
        print(json.dumps({"error": f"{type(error).__name__}: {error}"}), file=answers)
        return
    print("{}", file=answers)
    with asyncio.Runner() as loop:
        for line in sys.stdin:
            print(json.dumps(_call(loop, function, json.loads(line))), file=answers)


def _load(file: Path, name: str) -> Any:
    sys.path[:0] = [str(file.resolve().parent), str(Path.cwd())]
    spec = importlib.util.spec_from_file_location(file.stem, file)
    if spec is None or spec.loader is None:
        raise ImportError("it is not a Python file")
    module = sys.modules[file.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, name)


def _call(loop: asyncio.Runner, function: Any, question: Any) -> dict[str, Any]:
    try:
        result = function(question)
        if inspect.iscoroutine(result):
            result = loop.run(result)
        if isinstance(result, str):
            return {"text": result, "usage": None}
        usage = [int(result["input_tokens"]), int(result["output_tokens"])]
        return {"text": str(result["text"]), "usage": usage}
    except Exception as error:
        # Not the error's message, which may quote the question.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(frame.filename).name}, line {frame.lineno}."
        if frame.filename == __file__:
            where = "Take the question. Return text, or text, input_tokens and output_tokens."
        return {"error": type(error).__name__, "where": where}


if __name__ == "__main__":
    serve(Path(sys.argv[1]), sys.argv[2])
