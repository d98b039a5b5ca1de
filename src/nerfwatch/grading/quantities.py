"""Words that change the number before them: scales, halves, and a second unit."""

import re
from collections.abc import Iterator
from fractions import Fraction
from functools import partial

from nerfwatch.grading.languages import AND, any_of

_WORDS = {
    12: "dozens? dutzend docenas? douzaines? dúzias? dozzin[ae]",
    10**2: "hundred hundert",
    10**3: r"thousand tausend mil mille mila duizend ribu nghìn тыс\.? тысяч[аи]? हज़ार हजार ألف",
    10**5: "lakhs? लाख",
    10**6: r"""millions? millionen mio\.? millón millones milhão milhões milion[eiy]? miljoen
        milyon juta triệu mn mln млн миллион(?:а|ов)? مليون""",
    10**7: "crores? करोड़",
    10**9: r"""billion milliard(?:e|en|s)? mrd\.? millardos? bilhão bilhões miliard[io]? miljard
        milyar miliar tỷ bn млрд миллиард(?:а|ов)? مليار""",
    10**12: "trillion billionen billón billones trilhão trilhões tn трлн триллион(?:а|ов)?",
    10**15: "quadrillion",
}
_SIGNS = {"百백": 2, "千천": 3, "万萬만": 4, "亿億억": 8, "兆조": 12}
# With these after it, the sign is part of a unit, as in 千克, a kilogram.
_NO_UNIT = "(?![克米瓦卡焦帕赫伏欧字分각])"
_SCALES = {
    re.compile(rf"(?i:{any_of(words)})(?![^\W\d])"): scale for scale, words in _WORDS.items()
} | {re.compile(f"[{signs}]{_NO_UNIT}"): 10**power for signs, power in _SIGNS.items()}
SCALE = "|".join(word.pattern for word in _SCALES)

_AMOUNT = r"(?:\d{1,30} )?\d{1,30}/[1-9]\d{0,30}|\d{0,30}\.?\d{1,30}"
_SCALED = re.compile(
    rf"(?<![\d./^])(?<!\d[eE])(?<![eE^][-+])(?:(?:{_AMOUNT})(?: ?(?:{SCALE})){{1,3}} ?){{1,5}}"
    rf"(?:(?<=[{''.join(_SIGNS)}])\d{{2,4}}(?![\d.]))?"
)
_PIECE = re.compile(rf"({_AMOUNT})|{SCALE}")
_LETTERS = {"k": "thousand", "m": "million", "b": "billion", "t": "trillion"}
_ABBREVIATED = re.compile(
    r"""[$€£¥₹][\d.,]{1,30}+[ ]?(?:MM|[KMBTkmbt])\b(?![$^])
      | (?<![\w.,]) (?: [\d.,]{1,30}+k
        # Without a currency, 300K is a temperature, 512B a size, and 0.5M or 2M HCl a solution.
        | (?:[1-9][\d.,]{0,30}+M | [1-9]\d?(?:\.\d++)?[KB] | \d++[KB](?=[ ][a-z]{4}))
          (?![ ](?!USD|EUR|GBP)(?:[A-Z][a-z]?[A-Z\d]|solution)) ) \b""",
    re.X,
)
_SCALE_OR_UNIT = re.compile(
    r"""(?: [$€£¥₹] | \b(?:USD|EUR|GBP) ) [ ]?[\d.,]{1,30}+[KM]\b(?![$^])  # Money is always scaled.
      | (?<![\w.,]) (?P<digits>\d[\d.,]{0,30}+) (?P<letter>[KM])\b
        (?![ ]?(?:[€£¥₹]|(?i:dollars?|euros?|pounds?|USD|EUR|GBP)\b))""",
    re.X,
)
_PARTS = {
    "half": "1/2",
    "third": "1/3",
    "quarter": "1/4",
    "two thirds": "2/3",
    "three quarters": "3/4",
}
AND_A_PART = re.compile(rf"(?<=\d) and (?:a |one |(?=half|two|three))({'|'.join(_PARTS)})\b")

# Each measure's units, largest first.
_MEASURES = (
    (
        "years? yrs? jahre? años? ans? 年 년",
        "months? monate? mes(?:es)? mois 个月 か月 개월",
        "weeks? wochen? semanas? semaines?",
        "days? d tage? días? jours? 天 日 일",
        "hours? hrs? h stunden? std horas? heures? or[ae] час(?:а|ов)? ч 个?小[时時] 時間 시간",
        "minutes? mins? m minuten minutos? minut[io] минут[аы]? мин 分[钟鐘]? 분",
        "seconds? secs? s sekunden? segundos? secondes? секунд[аы]? 秒 초",
    ),
    ("miles?", "yards? yds?", "feet foot ft '", 'inch(?:es)? in "'),
    ("kilomet(?:er|re)s? km", "met(?:er|re)s? m 米", "centimet(?:er|re)s? cm 厘米", "mm"),
    ("stones? st", "pounds? lbs?", "ounces? oz"),
    ("kilo(?:gram)?s? kg", "grams? g"),
    ("lit(?:er|re)s? l", "millilit(?:er|re)s? ml"),
    ("gallons?", "quarts?", "pints?", "cups?"),
    ("degrees? °", "minutes? ' ′"),
    (
        "dollars? euros? pounds? rupees? dólares рубл(?:ь|я|ей) 元 块",
        "cents? pence p paise centavos? centimes? копе(?:ек|йки) 角 毛",
    ),
)
SECOND_UNIT = re.compile(
    "|".join(
        rf"[ ]?{any_of(units[rank])}\.?,?[ ]?(?:{AND}[ ]?)?(?:a[ ](?:half|quarter)\b|半|"
        rf"0*+[1-9][\d.]*+[ ]?(?:{any_of(' '.join(units[rank + 1 :]))}(?![a-z])|$))"
        for units in _MEASURES
        for rank in range(len(units) - 1)
    ),
    re.I,
)


def spelt_out(span: str) -> str:
    """The span with "$3M" as "$3 million". It must still have its currency signs."""

    def spell(match: re.Match[str]) -> str:
        return f"{match[0].rstrip('KMBTkmbt ')} {_LETTERS[match[0][-1].lower()]}"

    return _ABBREVIATED.sub(spell, span)


def readings(text: str) -> Iterator[str]:
    """`text`, and then, if it has the like of "77K" or "6M", with those as units and as scales."""
    yield text
    if not any(match["digits"] for match in _SCALE_OR_UNIT.finditer(text)):
        return
    for words in ({"K": "kelvin", "M": "molar"}, {"K": "thousand", "M": "million"}):
        yield _SCALE_OR_UNIT.sub(partial(_with_word, words), text)


def _with_word(words: dict[str, str], match: re.Match[str]) -> str:
    return f"{match['digits']} {words[match['letter']]}" if match["digits"] else match[0]


def multiplied_out(span: str) -> str:
    """The span with "2 and a half million" or "1億2000万" as a plain number or fraction."""
    span = re.sub(r"(?<=\d) and (?=\d/\d\b)", " ", span)
    span = AND_A_PART.sub(lambda part: f" {_PARTS[part[1]]}", span)
    return _SCALED.sub(_value, span)


def _value(match: re.Match[str]) -> str:
    parts: list[Fraction] = []
    for piece in _PIECE.finditer(match[0]):
        if piece[1]:
            parts.append(sum(map(Fraction, piece[1].split()), Fraction()))
            continue
        scale = next(scale for word, scale in _SCALES.items() if word.fullmatch(piece[0]))
        amount = parts.pop()
        while parts and parts[-1] < scale:  # In 3千5百万, the 万 takes in both parts.
            amount += parts.pop()
        parts.append(amount * scale)
    return f"{sum(parts)} "
