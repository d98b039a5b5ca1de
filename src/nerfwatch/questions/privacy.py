"""A question's id, family and cluster are published, so none may give its text away."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from nerfwatch.files import content_hash
from nerfwatch.questions.question import Question
from nerfwatch.tables import hidden_id, public_id

_CODE = re.compile(r"[a-z][a-z0-9_-]{0,29}")
_TOPIC = re.compile(r"[^\W\d]+(?:-[^\W\d]+)*", re.ASCII)
_SCHOOL_SUBJECT = re.compile(
    r"(?:[a-z&]+[ _-]){0,4}(?:[a-z]*(?:algebra|calculus|logy|nomy|metry|graphy|sophy|ics)|maths?"
    r"|sciences?|chemistry|history|law|medicine|probability|theory|engineering|studies|business"
    r"|literature|health|accounting|marketing|management|nutrition|anatomy|logic|religions?)",
    re.I,
)


def with_public_names(questions: Sequence[Question], *, from_subject: bool) -> list[Question]:
    """`from_subject` says that the families come from a column that may hold e-mail subjects."""
    hides_family = from_subject and not _are_topics([each.family or "" for each in questions])
    return [_with_public_names(question, hides_family) for question in questions]


def public_families(families: Sequence[str]) -> dict[str, str]:
    """Other names for the families, one a question, of a panel whose columns are unknown."""
    sizes = Counter(families)
    are_codes = sizes.total() >= 2 * len(sizes) and all(map(_CODE.fullmatch, sizes))
    if are_codes or _are_topics(families):
        return {}
    return {family: f"family-{content_hash(family)[:8]}" for family in sizes}


def _are_topics(subjects: Sequence[str]) -> bool:
    """Whether each is a school subject, or one word that names a group of questions."""
    sizes = Counter(filter(None, subjects))
    are_groups = sizes.total() >= 2 * len(sizes)
    return all(
        _SCHOOL_SUBJECT.fullmatch(each)
        or (_TOPIC.fullmatch(each) and (are_groups or each.islower()))
        for each in sizes
    )


def _with_public_names(question: Question, hides_family: bool) -> Question:
    # A question can be as short as a name: "Factorise 91".
    is_asked = question.id == question.prompt.strip() and not question.id.isdigit()
    item = hidden_id(question.id) if is_asked else public_id(question.id)
    family = None if hides_family else question.family
    cluster = public_id(question.cluster) if question.cluster else None
    public = {"id": item, "family": family, "cluster": cluster}
    own = {name: getattr(question, name) for name in public}
    if own == public:
        return question
    withheld = {name: text for name, text in own.items() if text != public[name]}
    return replace(question, id=item, family=family, cluster=cluster, withheld=withheld)
