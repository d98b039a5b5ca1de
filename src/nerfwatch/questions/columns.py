"""Which column of a question file holds what."""

import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase

from nerfwatch.errors import NerfwatchError
from nerfwatch.questions.cells import structure
from nerfwatch.tables import Table, as_text, plain_name
from nerfwatch.text import listed

# A later group counts only when no earlier one is there. Two names of one group are ambiguous.
NAMES: dict[str, tuple[str, ...]] = {
    "prompt": ("question input prompt instruction query problem messages", "text q"),
    "target": (
        "target answer expected ideal __expected expected_output expected_answer correct_answer "
        "answer_key ground_truth gold final_answer targets answers",
        "reference reference_answer label assert",
        "solution output completion",
    ),
    "answer_index": ("answer_index",),
    "choices": ("choices options",),
    "id": ("id", "question_id", "item qid uid task_id unique_id problem_idx"),
    "family": ("family", "category __metadata:category", "subject"),
    "cluster": ("cluster",),
    "grader": ("grader",),
    "system": ("system system_prompt",),
    "variables": ("variables vars",),
    "max_cost": ("max_cost",),
    "max_latency": ("max_latency",),
    "protected": ("protected",),
}
# Names that count only when nothing else fills the role. Otherwise they stay variables.
LAST_RESORT = {
    "prompt": "ctx stem",
    "target": "correct correct_option correct_choice",
    "choices": "endings answer_choices",
}
BY_OPTION_ONLY = ("passage", "distractors")
# Names that count only for a column of objects with one of these members. Any other is a variable.
BY_CONTENT = {
    "tools": ("tools function functions", {"name", "function", "type"}),
    "checks": ("__checks checks", {"grader"}),
}
_ROLE_OF = {name: role for role in NAMES for group in NAMES[role] for name in group.split()}
ANSWER_ROLES = ("target", "answer_index")
CHOICE_COLUMN = re.compile(r"(?:(?:choice|option)_?)?([a-j])|(?:choice|option)_?(\d+)")
# A few words and no sentence punctuation.
NAME_LIKE = re.compile(r"(?=.{1,40}$)[^\W\d][\w:/#()\[\]-]*(?:[ .][\w/#()\[\]-]+){0,2}")
EXAMPLE = "--columns prompt=NAME,target=NAME"

Roles = dict[str, list[str]]


def role_of(column: str) -> str | None:
    return _ROLE_OF.get(plain_name(column))


def parse_columns(text: str) -> dict[str, str]:
    """`prompt=Frage,target=6,choices=2-5` as a mapping. Several columns are joined by `+`."""
    columns: dict[str, str] = {}
    role = None
    for part in text.split(","):
        name, equals, column = (each.strip() for each in part.partition("="))
        if equals and column:
            role = name
            columns[role] = column
        elif role and name and not equals:
            columns[role] += f"+{name}"
        else:
            raise NerfwatchError(f'--columns "{text}" cannot be read. Write it as {EXAMPLE}.')
    return columns


def is_header(cells: Sequence[str], columns: Mapping[str, str]) -> bool:
    """Whether a row holds column names. A question whose answer is "label" must not pass."""
    names = [plain_name(cell) for cell in cells if cell.strip()]
    wanted = {plain_name(name) for text in columns.values() for name in (text, *text.split("+"))}
    if any(name in wanted and not name.isdigit() for name in names):
        return len(names) > 1
    roles = {_ROLE_OF.get(name) for name in names}
    is_promptfoo = any(re.fullmatch(r"__expected\d+", name) for name in names)
    if is_promptfoo or {"inputs", "outputs"}.issubset(names):
        return True
    if len(cells) <= 2 and len(names) == 1 and roles == {"prompt"}:
        return len(names[0]) > 1
    if "prompt" in roles and (roles.intersection(ANSWER_ROLES) or "checks" in names):
        return _ROLE_OF.get(names[0]) is not None or _could_be_names(names[:1])
    if columns and all(re.fullmatch(r"[\d+\s-]+", text) for text in columns.values()):
        return False
    return len(names) > 1 and bool(roles & {"id", "prompt", "target"}) and _could_be_names(cells)


def _could_be_names(cells: Sequence[str]) -> bool:
    return all(NAME_LIKE.fullmatch(cell.strip()) for cell in cells if cell.strip())


def find_roles(table: Table, columns: Mapping[str, str], keyless: bool = False) -> Roles:
    """The columns for each role: as `columns` says, or else by their names or their layout."""
    roles = {
        _role(name): [] if (name, text) == ("passage", "none") else _pick(table, text)
        for name, text in columns.items()
    }
    if "__prompt" in table.columns:
        roles["prompt"] = ["__prompt"]
    for role, (spellings, members) in BY_CONTENT.items():
        for name in table.columns:
            if plain_name(name) in spellings.split() and _holds_objects(table, name, members):
                roles.setdefault(role, [name])
    if keyless and not roles and len(table.columns) == 1:
        return {"prompt": table.columns}
    if not table.has_header and not roles:
        return _headerless_roles(table)
    taken = set().union(*roles.values())
    free = [name for name in table.columns if name not in taken]
    answer_given = any(role in roles for role in ANSWER_ROLES)
    for role in NAMES:
        skip = role in roles or (answer_given and role in ANSWER_ROLES)
        if not skip and (found := _by_name(table, role, free)):
            roles[role] = found
    for role, names in LAST_RESORT.items():
        skip = role in roles or (role == "target" and "answer_index" in roles)
        if not skip and (found := [name for name in free if plain_name(name) in names.split()]):
            roles[role] = found[:1]
    if "choices" not in roles and (lettered := _choice_columns(free)):
        roles["choices"] = lettered
    if "target" not in roles and not roles.keys() & {"answer_index", "checks"} and not keyless:
        raise no_column(table, "answers")
    return roles


def _holds_objects(table: Table, column: str, members: set[str]) -> bool:
    for record in table.records():
        value = structure(record.get(column))
        parts = value if isinstance(value, list) else [value]
        if any(isinstance(part, dict) and part.keys() & members for part in parts):
            return True
    return False


def no_column(table: Table, content: str) -> NerfwatchError:
    if table.has_header:
        return NerfwatchError(
            f"{table.path}: it is not clear which column holds the {content}. The columns are "
            f"{listed(table.columns, 20)}. Name it with {EXAMPLE}."
        )
    return NerfwatchError(
        f"{table.path}: it is not clear which columns hold the questions and the answers. Name "
        f"them with {EXAMPLE}, or, if the file has no header, number them: "
        "--columns prompt=1,target=2."
    )


def _role(name: str) -> str:
    if name in (*BY_OPTION_ONLY, *BY_CONTENT):
        return name
    if role := role_of(name):
        return role
    known = ", ".join([*NAMES, *BY_OPTION_ONLY, *BY_CONTENT])
    raise NerfwatchError(f'--columns cannot set "{name}". It can set: {known}.')


def _pick(table: Table, text: str) -> list[str]:
    known = {plain_name(name): name for name in table.columns}
    if text in table.columns:
        return [text]
    if plain_name(text) in known:
        return [known[plain_name(text)]]
    if "+" in text:
        return [name for part in text.split("+") for name in _pick(table, part.strip())]
    if span := re.fullmatch(r"(\d{1,4})-(\d{1,4})", text):
        first, last = sorted(map(int, span.groups()))
        return [name for n in range(first, last + 1) for name in _pick(table, str(n))]
    if table.has_header and re.fullmatch(r"[1-9]\d{0,3}", text) and int(text) <= len(table.columns):
        return [table.columns[int(text) - 1]]
    raise NerfwatchError(
        f'{table.path}: there is no column "{text}". The columns are '
        f"{listed(table.columns, 20)}. Correct --columns."
    )


def _by_name(table: Table, role: str, free: list[str]) -> list[str]:
    if role == "target":  # An empty column gives way to one that has the answers.
        named = [name for name in free if role_of(name) == role]
        filled = [name for name in named if any(as_text(row.get(name)) for row in table.records())]
        free = filled or named[:1]
    for group in NAMES[role]:
        found = [name for name in free if plain_name(name) in group.split()]
        if len(found) > 1 and role in ("prompt", "target", "choices"):
            raise NerfwatchError(
                f"{table.path}: {' and '.join(found)} could each hold the {role}. Choose with "
                f"--columns {role}={found[0]}, or take all with {role}={'+'.join(found)}."
            )
        if found:
            return found[:1]
    return []


def _choice_columns(names: list[str]) -> list[str]:
    """Columns such as A to D, or option_1 to option_4, in their order."""
    order = {}
    for name in names:
        if match := CHOICE_COLUMN.fullmatch(plain_name(name)):
            order[name] = int(match[2]) if match[2] else int(match[1], base=36)
    # Two columns named a and b are more often a template's variables.
    if len(order) < (3 if all(len(name) == 1 for name in order) else 2):
        return []
    return sorted(order, key=order.__getitem__)


def _headerless_roles(table: Table) -> Roles:
    """The two layouts that need no names: question and answer, or MMLU's with options between."""
    names = table.columns
    rows = [[as_text(cell).strip() for cell in row.values()] for row in table.records()]
    lengths = [sum(map(len, column)) for column in zip(*rows, strict=True)]
    starts_with_ids = all(re.fullmatch(r"[\w.-]*\d|[0-9a-f-]{8,}", row[0], re.A) for row in rows)
    if not starts_with_ids and not _may_start_with_header(rows):
        if len(names) == 2 and lengths[0] >= lengths[1]:
            return {"prompt": names[:1], "target": names[1:]}
        letters = set(ascii_uppercase[: len(names) - 2])
        if len(names) > 3 and all(row[-1].upper() in letters for row in rows):
            return {"prompt": names[:1], "choices": names[1:-1], "target": names[-1:]}
    raise no_column(table, "questions")


def _may_start_with_header(rows: list[list[str]]) -> bool:
    answers = [row[-1] for row in rows]
    numeric = [bool(re.search(r"\d", answer)) for answer in answers]
    return (
        _could_be_names(rows[0])
        or bool(re.search(r"(?i)\b(answer|expect|target)", answers[0]))
        or (len(rows) > 3 and all(numeric[1:]) and not numeric[0])
    )
