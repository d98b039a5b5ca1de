"""How quickly a private report of many simulated questions is written, opened and searched.

python benchmarks/private_report.py
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import CDPSession, Page, sync_playwright

OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]


def write_log(path: Path, questions: int, fails_every: int) -> None:
    """In promptfoo's form, with replies of about 500 characters."""
    results = [
        {
            "provider": {"id": f"simulated-{path.stem}"},
            "prompt": {"raw": f"Question {i}. " + "Some context. " * 15, "label": "prompt"},
            "vars": {"n": i},
            "testIdx": i,
            "promptIdx": 0,
            "testCase": {"vars": {"n": i}, "assert": [{"type": "contains", "value": str(i)}]},
            "response": {"output": f"{path.stem} reply {i}. " + "Some reasoning. " * 30},
            "success": bool(i % fails_every),
            "gradingResult": {"pass": bool(i % fails_every), "reason": f"Looked for {i}."},
        }
        for i in range(questions)
    ]
    path.write_text(json.dumps({"results": {"version": 3, "results": results}}), "utf-8")


def page_seconds(page: Page, metrics: CDPSession) -> float:
    """The CPU time of the page's process so far, which a busy machine does not stretch."""
    page.evaluate("document.body.offsetHeight")
    found = metrics.send("Performance.getMetrics")["metrics"]
    return next(each["value"] for each in found if each["name"] == "ProcessTime")


def main() -> None:
    print("In CPU seconds.\nquestions  size (MB)  write   open  first search  next search")
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder = Path(name)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        for questions in (1_000, 10_000):
            write_log(folder / "old.json", questions, 20)
            write_log(folder / "new.json", questions, 5)
            command = "report --private --from old.json --from new.json --out report.html"
            before = os.times()
            run = [sys.executable, "-m", "nerfwatch", *command.split()]
            subprocess.run(run, cwd=folder, check=True, capture_output=True)
            written = sum(os.times()[2:4]) - sum(before[2:4])
            page, report = browser.new_page(), folder / "report.html"
            metrics = page.context.new_cdp_session(page)
            metrics.send("Performance.enable")
            page.goto(report.as_uri())
            times = [page_seconds(page, metrics)]
            for words in ("reply 77", "question 5"):
                page.fill("input[type=search]", words)
                times.append(page_seconds(page, metrics))
            opens, first, later = times[0], times[1] - times[0], times[2] - times[1]
            size = report.stat().st_size / 1e6
            print(f"{questions:9,}{size:11.1f}{written:7.1f}{opens:7.2f}{first:14.2f}{later:13.2f}")


if __name__ == "__main__":
    main()
