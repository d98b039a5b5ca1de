"""promptfoo's results: one record for each test, prompt and provider."""

import re
from collections import Counter, defaultdict
from typing import Any

from nerfwatch.interchange.peers.rows import (
    PRIVATE,
    WHOLE_TEST,
    WORDS,
    Row,
    as_score,
    item_id,
    scored,
    told_apart,
)
from nerfwatch.records import Outcome
from nerfwatch.tables import Table, as_text, public_id

FIELDS = {"provider", "prompt", "success"}
PROMPT_MARK = "#"
FAILED_CALL = 2  # A `failureReason`. The others are 0, none or unknown, and 1, an assertion.
FINISHES = {"length": Outcome.CUT_OFF, "content_filter": Outcome.REFUSED}
# Assertions that only pass or fail, so that a test's only one says no more than the test does.
PLAIN = re.compile(r"(?:not-)?(?:equals|regex|i?contains.*|is-.*|starts-with)")
# Only newer versions flag a judge's failure. In older ones these words are the only sign.
JUDGE_FAILED = re.compile(
    r"Could not extract JSON from|[\w-]+ produced (?:a )?malformed response|No output$"
    r"|API (?:call )?error|Error parsing output|Invalid response from|Rate limit exceeded"
    r"|Could not perform remote grading"
)


def read(table: Table) -> list[Row]:
    # Results are written as they finish, and only their indices give the configuration's order.
    records = sorted(table.records(), key=lambda record: record.get("testIdx", 0))
    tests = [record.get("testCase") or {} for record in records]
    asked = [each.get("vars", test.get("vars")) for each, test in zip(records, tests, strict=True)]
    asserted = [item_id(test.get("assert")) for test in tests]
    questions = told_apart(list(map(item_id, asked)), asserted)
    prompts = defaultdict(set)
    for record in records:
        prompts[_arm(record)].add(_prompt(record))
    repeats: Counter[tuple[str, str]] = Counter()
    rows = []
    for record, question in zip(records, questions, strict=True):
        arm = _arm(record)
        private = _private(record)
        row: Row = _shared_cells(record) | {"item": question, "arm": arm, PRIVATE: private}
        if len(prompts[arm]) > 1:
            # By position, so that a question still pairs after its prompt was edited.
            number = sorted(prompts[arm]).index(_prompt(record)) + 1
            row |= {"item": f"{question}{PROMPT_MARK}{number}", "cluster": question}
            if private["id"]:
                private["id"] = f"{private['id']}{PROMPT_MARK}{number}"
        run = repeats[arm, row["item"]]
        if not (run and _is_cached(record)):  # A repeat from the cache is no new sample.
            rows += [row | {"run": run} | cells for cells in _score_cells(record)]
            repeats[arm, row["item"]] += 1
    return rows


def _arm(record: dict[str, Any]) -> str:
    provider = record["provider"]
    return provider if isinstance(provider, str) else str(provider.get("label") or provider["id"])


def _prompt(record: dict[str, Any]) -> tuple[int, str]:
    prompt = record["prompt"]
    return record.get("promptIdx", 0), str(prompt.get("label") or prompt.get("display"))


def _is_cached(record: dict[str, Any]) -> bool:
    return bool((record.get("response") or {}).get("cached"))


def _score_cells(record: dict[str, Any]) -> list[Row]:
    """A row for the whole test, and one for each metric or kind of assertion."""
    response, grading = record.get("response") or {}, record.get("gradingResult") or {}
    # `error` also holds the reason for a failed assertion, and then the reply was graded.
    ungraded = record.get("error") and not grading
    reason = record.get("failureReason")
    if reason == FAILED_CALL or response.get("error") or (ungraded and not reason):
        return [{"outcome": Outcome.ERROR, WORDS: record.get("error")}]
    failing = FINISHES.get(response.get("finishReason", ""), Outcome.OK)
    # A set of assertions is listed beside its members, with no assertion of its own.
    parts = [each for each in grading.get("componentResults") or [] if each.get("assertion")]
    failed = [each for each in parts or [grading] if not each.get("pass", True)]
    is_unjudged = not record["success"] and failed and all(map(_judge_failed, failed))
    whole = scored(WHOLE_TEST, None if is_unjudged else as_score(record["success"]), failing)
    rows = [whole | {WORDS: grading.get("reason")}]
    metrics = defaultdict(list)
    for part in parts:
        name, kind = part["assertion"].get("metric"), part["assertion"]["type"]
        if name or len(parts) > 1 or not PLAIN.fullmatch(kind):
            metrics[name or kind].append(part)
    for name, own in metrics.items():
        scores = [None if _judge_failed(each) else each.get("score", each["pass"]) for each in own]
        words = "\n".join(each.get("reason") or "" for each in own)
        rows.append(scored(name, as_score(scores), failing) | {WORDS: words})
    for name, score in (record.get("namedScores") or {}).items():
        if name not in metrics:
            rows.append(scored(name, None if is_unjudged else as_score(score), failing))
    for row in rows[1:]:
        if row["metric"] == WHOLE_TEST:
            row["metric"] = f"{WHOLE_TEST} (metric)"
    return rows


def _judge_failed(result: dict[str, Any]) -> bool:
    if (result.get("metadata") or {}).get("graderError"):
        return True
    return not result.get("pass") and bool(JUDGE_FAILED.match(result.get("reason") or ""))


def _shared_cells(record: dict[str, Any]) -> Row:
    response = record.get("response") or {}
    row = {"cost": record.get("cost", response.get("cost")) or None}  # An unknown price is 0 there.
    if not _is_cached(record):
        row["output_tokens"] = (response.get("tokenUsage") or {}).get("completion")
        row["latency"] = record["latencyMs"] / 1000 if record.get("latencyMs") else None
    return row


def _private(record: dict[str, Any]) -> dict[str, Any]:
    test = record.get("testCase") or {}
    parts = (record.get("gradingResult") or {}).get("componentResults") or []
    assertions = test.get("assert") or [each.get("assertion") or {} for each in parts]
    name = test.get("description")
    number = f"test-{record['testIdx']}" if "testIdx" in record else None
    return {
        "id": name if name and public_id(name) == name else number,
        "question": record["prompt"].get("raw") or record.get("vars"),
        "expected": "\n".join(
            f"{each['type']}: {as_text(each.get('value'))}" for each in assertions if each
        ),
        "reply": (record.get("response") or {}).get("output"),
    }
