"""Questions from the rows of a table."""

import json
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from nerfwatch.errors import NerfwatchError
from nerfwatch.grading import CHECKS, is_own, needs_key, spelled
from nerfwatch.questions import cells, keys, promptfoo, tools
from nerfwatch.questions.columns import (
    ANSWER_ROLES,
    Roles,
    find_roles,
    is_header,
    no_column,
    role_of,
)
from nerfwatch.questions.nesting import unwrapped
from nerfwatch.questions.privacy import with_public_names
from nerfwatch.questions.question import Message, Question
from nerfwatch.questions.unsent import name_unsent, with_passages
from nerfwatch.records import Record
from nerfwatch.tables import Table, as_text, plain_name, read_table

MAX_QUESTIONS = 1_000_000
OWN_CANARY = "nerfwatch:"


def read_questions(
    path: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    keyless: bool = False,
    templates: Sequence[str | None] = (),
    grader: str | None = None,
) -> list[Question]:
    """The questions in a file. `columns` says which column holds what, if their names do not.

    `keyless` accepts questions with no answer, as does a default `grader` that needs none.
    `templates` has the prompt of each model asked.
    """
    mapping, keyless = columns or {}, keyless or not needs_key(grader)
    table = read_table(Path(path), lambda row: is_header(row, mapping))
    if not len(table.rows):
        raise NerfwatchError(f"{path}: there are no questions. Add a row for each.")
    if len(table.rows) > MAX_QUESTIONS:
        raise NerfwatchError(f"{path}: there are over {MAX_QUESTIONS:,} questions. Split the file.")
    table = replace(table, rows=table.records())
    if as_text(table.records()[0].get("canary")).startswith(OWN_CANARY):
        # A study's own copy is already what is sent, and has to stay as it was locked.
        roles = find_roles(table, mapping, keyless=True)
        return _Reader(table, roles, keyless=True, is_own_copy=True).questions()
    if promptfoo.is_promptfoo(table):
        table = promptfoo.expanded(table)
    else:
        table = unwrapped(table, mapping)
    roles = find_roles(table, mapping, keyless)
    # A config's own prompt says all that is to be sent.
    passages = roles.get("passage", [] if "__prompt" in table.columns else None)
    questions = _Reader(table, roles, keyless, spelled(grader)).questions()
    questions = with_passages(questions, passages, templates)
    name_unsent(table, questions, templates)
    is_subject = "subject" in map(plain_name, roles.get("family", ()))
    was_chosen = "family" in map(role_of, mapping)
    return with_public_names(questions, from_subject=is_subject and not was_chosen)


@dataclass(frozen=True)
class _Reader:
    table: Table
    roles: Roles
    keyless: bool
    default_grader: str | None = None
    is_own_copy: bool = False

    def questions(self) -> list[Question]:
        table = self.table
        variable_names = _variable_columns(table, self.roles)
        questions = []
        rows: dict[str, int] = {}
        for row, record in enumerate(table.records()):
            name = unicodedata.normalize("NFC", self._text(record, "id")) or str(row + 1)
            if name in rows:
                raise NerfwatchError(
                    f'{table.where(row)}: the id "{name}" is a duplicate of the one at '
                    f"{table.place(rows[name])}. Give each question its own id."
                )
            rows[name] = row
            if table.only_text:
                record = {key: _with_line_feeds(cell) for key, cell in record.items()}
            variables = self._variables(record, variable_names)
            prompt = self._prompt(record, variables)
            try:
                questions.append(self._question(name, prompt, record, variables))
            except NerfwatchError as error:
                raise NerfwatchError(f'{table.where(row)}: question "{name}" {error}') from None
        if self.is_own_copy or not {"target", "choices"} <= self.roles.keys():
            return questions
        return keys.with_lettered_keys(table, self.roles, questions)

    def _cells(self, record: Record, role: str) -> list[Any]:
        return [record.get(name) for name in self.roles.get(role, ())]

    def _cell(self, record: Record, role: str) -> Any:
        return record.get(self.roles[role][0]) if role in self.roles else None

    def _text(self, record: Record, role: str) -> str:
        if role not in self.roles:
            return ""
        return " ".join(as_text(cell).strip() for cell in self._cells(record, role)).strip()

    def _variables(self, record: Record, names: list[str]) -> dict[str, str]:
        variables = {name: as_text(record.get(name)) for name in names}
        for nested in map(cells.structure, self._cells(record, "variables")):
            if isinstance(nested, dict):
                variables |= {name: as_text(nested[name]) for name in filter(_is_variable, nested)}
        return variables

    def _prompt(self, record: Record, variables: dict[str, str]) -> Any:
        if "prompt" in self.roles:
            parts = self._cells(record, "prompt")
            return parts[0] if len(parts) == 1 else "\n\n".join(filter(None, map(as_text, parts)))
        free = [name for name in variables if name not in self.roles.get("family", ())]
        free = [name for name in free if name not in ("description", "metadata")] or free
        named = [name for name in free if role_of(name) == "prompt"] or free
        if len(named) != 1:
            raise no_column(self.table, "questions")
        return variables[named[0]]

    def _question(
        self, name: str, prompt: Any, record: Record, variables: dict[str, str]
    ) -> Question:
        history, last, follow = cells.around_the_prompt(cells.chat(prompt))
        if not last.content.strip() or prompt == {}:
            raise NerfwatchError("has no text. Fill it in or remove the row.")
        if system := self._text(record, "system"):
            history.insert(0, Message("system", system))
        choices, labels = cells.labelled_choices(self._cells(record, "choices"))
        offered = tools.offered(cells.structure(self._cell(record, "tools")))
        grader = spelled(self._text(record, "grader"))
        key = self._key(record, grader, len(choices), has_tools=bool(offered))
        if "distractors" in self.roles and key is not None:
            wrong, _ = cells.labelled_choices(self._cells(record, "distractors"))
            choices, key = keys.among_distractors(key, wrong[:25], last.content)
        elif not self.is_own_copy:
            choices, key = keys.with_one_label(choices, labels, key)
        checks = cells.checks(self._cell(record, "checks"), key)
        if checks and self.roles["checks"] != ["__checks"]:
            if grader not in (None, CHECKS):
                raise NerfwatchError("has both a grader and checks. Make the grader a check.")
            grader = CHECKS
        if key is None and needs_key(grader) and not (self.keyless or checks or grader == "none"):
            raise NerfwatchError("has no answer. Fill it in or remove the row.")
        if not (self.is_own_copy or is_own(grader or self.default_grader)):
            cells.refuse_unread(variables)
        passages = cells.structure(record.get("__passages"))
        passages = passages if isinstance(passages, list) else []
        withheld = cells.structure(record.get("__withheld"))
        threshold = as_text(record.get("__threshold"))
        question = Question(
            id=name,
            prompt=last.content,
            target=key,
            choices=tuple(choices),
            family=self._text(record, "family") or None,
            cluster=self._text(record, "cluster") or None,
            grader=grader,
            history=tuple(history),
            variables=variables,
            max_cost=cells.limit(self._text(record, "max_cost"), "max_cost"),
            max_latency=cells.limit(self._text(record, "max_latency"), "max_latency"),
            protected=cells.flag(self._text(record, "protected"), "protected"),
            passages=tuple(name for name in variables if name in passages),
            withheld=withheld if isinstance(withheld, dict) else {},
            tools=offered,
            follow=tuple(follow),
            checks=checks,
            threshold=cells.limit(threshold, "threshold") if checks else None,
        )
        try:
            json.dumps(vars(question), ensure_ascii=False, default=vars).encode()
        except (UnicodeEncodeError, TypeError):
            raise NerfwatchError("holds something that is not text. Remove it.") from None
        return question

    def _key(self, record: Record, grader: str | None, choices: int, has_tools: bool) -> Any:
        if grader == "none" or not self.roles.keys() & ANSWER_ROLES:
            return None
        if "target" not in self.roles:
            index = self._text(record, "answer_index")
            if index not in map(str, range(choices)):
                raise NerfwatchError(f'has no choice number "{index}". Count its choices from 0.')
            return ascii_uppercase[int(index)]
        given = self._cells(record, "target")
        if len(given) > 1:
            value: Any = [text for cell in given if (text := as_text(cell).strip())]
        elif choices and not as_text(given[0]).strip():
            value = record.get("label")
        else:
            value = given[0]
        if not grader and (has_tools or self.default_grader == "tool-call"):
            grader = "tool-call"
        key = cells.target(value, grader, only_text=self.table.only_text)
        is_empty = key == "" or (key == [] and grader not in ("json", "tool-call"))
        return None if is_empty else key


def _with_line_feeds(cell: Any) -> Any:
    return cell.replace("\r\n", "\n") if isinstance(cell, str) else cell


def _is_variable(name: str) -> bool:
    # Whatever may hold the answer is kept from templates, even when another column is the key.
    is_answer = role_of(name) in ANSWER_ROLES
    return not (is_answer or name.startswith("__") or plain_name(name) == "canary")


def _variable_columns(table: Table, roles: Roles) -> list[str]:
    taken = {
        name
        for role, names in roles.items()
        for name in names
        # A template may well speak of {{subject}}, though that column also names the family.
        if role != "passage" and (role != "family" or plain_name(name) == "family")
    }
    names = table.columns if table.has_header else []
    return [name for name in names if name not in taken and _is_variable(name)]
