"""The number grader. Values are exact fractions, so nothing is lost to rounding."""

import re
from collections.abc import Callable
from decimal import Context, Decimal, Inexact
from fractions import Fraction
from functools import lru_cache
from itertools import product

from nerfwatch.grading.languages import BOUND_AFTER, BOUND_BEFORE, OR
from nerfwatch.grading.quantities import SCALE, SECOND_UNIT, multiplied_out, readings, spelt_out
from nerfwatch.grading.reply import HEDGED, fold, headline, last_lines, plain, stated_answer
from nerfwatch.grading.result import UNPARSABLE, Grade
from nerfwatch.grading.text import accepted_texts, refuse_key

MAX_DIGITS = 1_000

_SMALL = (
    "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen|fourteen"
    "|fifteen|sixteen|seventeen|eighteen|nineteen"
)
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_WORD_VALUES = {word: value for value, word in enumerate(_SMALL.split("|"))} | {
    word: 10 * value for value, word in enumerate(_TENS.split("|"), start=2)
}
_IN_WORDS = re.compile(rf"(?:({_TENS})[- ]?)?({_SMALL})?[.!]?")
_DECIMAL = r"(?:[0-9]++(?:\.[0-9]++)?|\.[0-9]++)"
_NUMBER = re.compile(
    rf"""(?P<sign>[-+]?)
         (?: (?:(?P<whole>[0-9]++)[ ])? (?P<top>{_DECIMAL}) [ ]?/[ ]? (?P<bottom>-?{_DECIMAL})
           | (?P<base>{_DECIMAL}) \^ (?P<power>[-+]?[0-9]++)
           | (?P<digits>{_DECIMAL}) (?:(?:[eE]|[ ]?[x*][ ]?10\^) (?P<exponent>[-+]?[0-9]++))? )
         (?P<percent>[ ]?(?:%|per[ ]?cent\b))?""",
    re.X,
)
# Not the 2 of "m^2", "H2O" or "\sqrt{2}".
_NUMBER_IN_PROSE = re.compile(rf"(?<![A-Za-z0-9_.^{{√])(?<!\^-)(?:{_NUMBER.pattern})", re.X)
_REWRITES: list[tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]] = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\!|[€£¥₹]|\b(?:US|USD|EUR|GBP)(?=\d)", ""),
        (r"^<([^<>]++)>", r"\1"),
        (r"[^\D0-9]", lambda digit: str(int(digit[0]))),
        (r"\\[,;: ]|~", " "),
        (r"\{,\}", ","),
        (r"\\%", "%"),
        (r"\\times|\\cdot|[×·⋅]", "*"),
        (r"\^\{?\\circ\}?", "°"),
        (r"\^[{(]([-+]?\d+)[})]", r"^\1"),
        (r"\\approx|≈", "="),
        (r"\+/?-|\\pm|\\mp|∓|(?i:plus or minus)", "±"),
        (r"[<>!]=|\\(?:[gln]eq?|[gl]t)(?![a-z])", "≠"),
        (r"(?<=\d)(?=\\[dt]?frac)", " "),
        (r"\\[dt]?frac ?(?:\{(-?[\d.]+)\}|(\d)) ?(?:\{(-?[\d.]+)\}|(\d))", r"\1\2/\3\4"),
        (
            rf"(?i)^({_SMALL})(?= (?:{SCALE})(?! and| [a-z]*(?:{_SMALL}|ty)))",
            lambda word: str(_WORD_VALUES.get(word[0].lower(), word[0])),
        ),
        (r"^(?:- |(?i:minus|negative) )(?=\d)", "-"),
        (
            r"(?<![\d.,])[1-9]\d{0,2}(?:(?:\.\d{3})++(?=,\d)|(?:\.\d{3}){2,}+(?!\d))",
            lambda match: match[0].replace(".", ""),
        ),
        (
            r"(?<![\d.,])[1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})++|(?:[ '_]\d{3})++(?!/))(?!\d)",
            lambda match: re.sub(r"\D", "", match[0]),
        ),
        (r"(?<![\d.,])(\d++),(\d++)(?![.,]\d)", r"\1.\2"),
    )
]
_OPENING = re.compile(
    r"""(?i)(?:[\s("'=*_]|[a-z]\w{0,20} ?=|(?:about|approximately|approx\.|roughly|exactly) )*+"""
)
_DOUBT = r"(?:(?:maybe|possibly|perhaps|about|it could be) )?"
_ALTERNATIVE = re.compile(
    rf"(?i)[^\d.;]{{0,24}}?(?:{OR}|\b(?:bis|à|hasta|até|до)\b|[到至〜]),? ?{_DOUBT}(?=[-+.]?\d)"
)
_UNFINISHED = re.compile(
    r"[,;] [-+]?\d++(?! (?!or |and )[a-z])| ?(?:[-+*/x:.^]|,(?! )|to|and)? ?[-+]?\d"
    r"| ?[-+*/x] ?\(\d| ?(?:\^|π|√|\\pi|\\sqrt|pi\b|!=)"
)
_QUALIFIED = re.compile(
    rf" ?(?:{SCALE})|\+(?! ?[\d(])|[^\d.,;]{{0,3}}{BOUND_AFTER}"
    rf"|(?: [a-z]++)? {OR} (?:more|less|fewer|greater|higher|lower|mehr|weniger|más|menos|plus)\b"
    r"| (?:grand|squared|cubed|factorial|thirds"
    r"|(?:fif|ten|hundred|thousand|million)ths)\b(?! [a-z])"
)
_WORKING = re.compile(r"(?:[^=,;(]|\([^=()]*+\))*+=")
# "The total is 12 for 3 days": the last number only qualifies the one before it.
_STATED = re.compile(r"\b(?:is|are|was|were) (?=[-\d.]++[a-z ]* (?:for|in|over|after|per) [^,=]*$)")
_NOT_AN_ANSWER = re.compile(
    rf"(?i)(?:\bnot|n't|\bthan|\bat least|\bat most|\bbetween|[<>≤≥≠±]|{BOUND_BEFORE}"
    r"|(?:^|\b(?:is|are) )(?:over|under|above|below|up to)) ?$"
)
# A number with words after it heads a worked solution, as in "### 1 Setup" or "2024 budget".
_TITLE = re.compile(
    r"#|\W*+(?:[\d.]++%|(?:19|20)\d\d) \w|(?!\*\*)[^\n]*+\n(?:\s*+\d|(?:\s*+[^\n]++\n){4})"
)
_ALONE = re.compile(rf"(?!\d++[.)][ ])(?:{_NUMBER.pattern})(?:[ ]?[^\d\s:=?]++){{0,3}}", re.X)


def number_grader(target: object) -> Callable[[str], Grade]:
    """The reply's number equals the key. Units are ignored.

    35% is either 35 or 0.35, and 77K is either 77 or 77,000: only the key shows which was meant.
    """
    keys = [number for key in accepted_texts(target) for number in _numbers_in(key)]

    def grade(text: str) -> Grade:
        answers = [stated_answer(reading, read_number, _search) for reading in readings(text)]
        if answers[0] is None:
            return UNPARSABLE
        for answer, key in product(answers, keys):
            if answer and numbers_agree(answer, key):
                return Grade(True, key.removesuffix("%"))
        return Grade(False, answers[0].removesuffix("%"))

    return grade


def whole_number(span: str) -> str | None:
    """The canonical form of a span that is one number and nothing else."""
    match = _NUMBER.fullmatch(_simplify(span))
    return _canonical(match) if match else None


@lru_cache(maxsize=16_384)
def _numbers_in(key: str) -> tuple[str, ...]:
    """What a key can mean: one number, or two if it is the like of "77K"."""
    spans = [_simplify(spelt_out(each)) for each in readings(fold(key[:MAX_DIGITS]))]
    # Units may follow, but not a worked solution: its first number is not its answer.
    if not _leading_number(spans[0]) or len(_NUMBER_IN_PROSE.findall(spans[0])) > 1:
        refuse_key(key, "is not one number. Correct it, or use the math or exact grader.")
    return tuple(filter(None, map(_leading_number, spans)))


def numbers_agree(answer: str, key: str) -> bool:
    """Whether two canonical numbers are equal, reading a percentage either way."""
    if answer.removesuffix("%") == key.removesuffix("%"):
        return True
    if answer.endswith("%") == key.endswith("%"):
        return False
    percent, share = (answer, key) if answer.endswith("%") else (key, answer)
    return Fraction(percent[:-1]) == 100 * Fraction(share)


def _simplify(span: str) -> str:
    if span.isascii() and span.isdigit():
        return span
    span = " ".join(plain(span).split())
    for pattern, replacement in _REWRITES:
        span = pattern.sub(replacement, span)
    return " ".join(multiplied_out(" ".join(span.split())).split())


def read_number(span: str) -> str | None:
    """The number that a span opens with."""
    return _leading_number(_simplify(spelt_out(span)))


def headline_number(text: str) -> str | None:
    """The number that stands alone, or with its unit, above its explanation."""
    first, last = headline(text), "".join(last_lines(text)[:1])
    if not first or not _ALONE.fullmatch(_simplify(spelt_out(first))):
        return None
    if "**" in last or _ALONE.fullmatch(_simplify(last)):
        return None
    if not whole_number(first) and _TITLE.match(text):
        return None
    # "48 clips" above "48 / 2 = 24" is the start of a sum.
    apart = re.match(r"\s*+[^\n]*+\n[ \r]*+\n", text) and ("=" not in last or whole_number(first))
    return read_number(first) if apart or first.startswith("**") else None


def _leading_number(span: str) -> str | None:
    span = _OPENING.sub("", span, count=1)
    match = _NUMBER.match(span)
    if match is None:
        words = _IN_WORDS.fullmatch(span.lower())
        values = [_WORD_VALUES[word] for word in words.groups() if word] if words else []
        return str(sum(values)) if values else None
    answer, rest = _canonical(match), span[match.end() :]
    if re.match(r"[^\d,.;(]{0,16}[-+*/x÷] ?[\d(]", rest) and _WORKING.match(rest):
        return _leading_number(re.split(r"[,;.] ", rest)[0].rpartition("=")[2]) or HEDGED
    if answer is None or any(p.match(rest) for p in (_UNFINISHED, _QUALIFIED, SECOND_UNIT)):
        return HEDGED
    if joint := _ALTERNATIVE.match(rest):
        other = _NUMBER.match(rest, joint.end())
        restated = _canonical(other) if other else None
        return answer if restated and numbers_agree(answer, restated) else HEDGED
    return answer


def _search(text: str) -> str | None:
    """The number that prose ends on: the one in bold, or else the last of its last line."""
    if first := headline_number(text):
        return first
    for line in map(spelt_out, last_lines(text)):
        bold = [span for span in line.split("**")[1::2] if re.search(r"\d", span)]
        line = _simplify(bold[-1] if bold and " or " not in line else line)
        if re.match(r"[^(]*\d", line):
            line = re.sub(r"(?<=.)\([^()]*+\)(?=\W*+$)", "", line)
        numbers = list(_NUMBER_IN_PROSE.finditer(line))
        if not numbers:
            continue
        *earlier, last = numbers
        if earlier and _leading_number(line[earlier[-1].start() :]) == HEDGED:
            return None
        if stated := _STATED.search(line):
            return _leading_number(line[stated.end() :])
        if not _NOT_AN_ANSWER.search(line[: last.start()]):
            return _leading_number(line[last.start() :])
        return _leading_number(line[earlier[-1].start() :]) if earlier else None
    return read_number(text) if len(text) < 20 else None


def _canonical(match: re.Match[str]) -> str | None:
    """The value as a decimal where it has one, and otherwise as a fraction in lowest terms."""
    power = int(match["power"] or 1)
    exponent = int(match["exponent"] or 0)
    digits = match["top"] or match["base"] or match["digits"]
    if max(abs(exponent), abs(power) * len(digits), len(match[0]) + 1) > MAX_DIGITS:
        return None
    try:
        value = Fraction(digits) ** power / Fraction(match["bottom"] or 1)
    except ZeroDivisionError:
        return None
    value = (value + int(match["whole"] or 0)) * Fraction(10) ** exponent
    value = -value if match["sign"] == "-" else value
    return format_fraction(value) + ("%" if match["percent"] else "")


def format_fraction(value: Fraction) -> str:
    """The one way in which a rational answer is written."""
    if value.denominator == 1:
        return str(value)
    try:
        exactly = Context(prec=60, traps=[Inexact])
        return f"{exactly.divide(Decimal(value.numerator), Decimal(value.denominator)):f}"
    except Inexact:
        return str(value)
