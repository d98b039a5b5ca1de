"""Made-up receipts to extract as JSON, with keys that are right by construction."""

import random
from dataclasses import dataclass
from datetime import date, timedelta

from nerfwatch.errors import NerfwatchError
from nerfwatch.questions.question import Question

MAX_RECEIPTS = 100_000
TASK = """\
Extract this receipt as one JSON object with exactly these keys:

- "merchant": the shop's name on the first line, exactly as printed.
- "date": the day of the purchase, as YYYY-MM-DD. Receipts in USD print the month before the day; \
all others print the day first.
- "currency": "USD" for $, "EUR" for €, "GBP" for £.
- "units": how many units were bought, as an integer. A line with no quantity is one unit. A VOID \
line cancels the whole earlier line for that product. Coupons are not units.
- "total_cents": what the purchase cost, in cents or pence, as an integer: the products that were \
not voided, less coupons, plus any tax marked "added". Tax marked "included" is already in the \
prices. The total is not printed, and cash handed over may be more than it.
- "card_last4": the last four digits of the payment card as a string, or null if paid in cash. \
A loyalty card is not a payment card.

The amount at the end of a line is for the whole line. Receipts in EUR use a decimal comma.

Receipt:
"""
OWNERS = ("Alder", "Brightwater", "Okafor", "Marlowe", "Juniper", "Tanaka", "Fenwick", "Rosales")
TRADES = ("Market", "& Sons", "Corner Shop", "General Store", "Provisions", "Trading Co.")
STREETS = ("Mill Lane", "Harbour Road", "Station Street", "Orchard Way", "Canal Walk")
# Each with its usual price in cents. Numbers in names are there to be mistaken for quantities.
PRODUCTS = {
    "Oat milk 1L": 219,
    "Eggs 12 pack": 389,
    "Rye bread": 345,
    "Coffee beans 500g": 1149,
    "AA batteries 4 pack": 599,
    "Olive oil": 899,
    "Notebook A5": 425,
    "Dish soap": 279,
    "Light bulb 9W": 475,
    "Green tea 20 bags": 315,
    "Cheddar 200g": 449,
    "Garden gloves": 1250,
    "USB cable 2m": 999,
    "Tinned tomatoes": 119,
}


@dataclass(frozen=True)
class Currency:
    code: str
    amount_format: str
    date_format: str

    def amount(self, cents: int) -> str:
        return self.amount_format.format(*divmod(cents, 100))


CURRENCIES = (
    Currency("USD", "${}.{:02}", "%m/%d/%Y"),
    Currency("EUR", "{},{:02} €", "%d.%m.%Y"),
    Currency("GBP", "£{}.{:02}", "%d/%m/%Y"),
)


def generate_receipts(n: int, seed: int) -> list[Question]:
    """`n` receipts. A larger `n` with the same seed begins with the same ones."""
    if not 0 < n <= MAX_RECEIPTS:
        raise NerfwatchError(f"Cannot generate {n} receipts. Ask for 1 to {MAX_RECEIPTS:,}.")
    return [
        _receipt(f"receipt-{number:03}", random.Random(f"receipts {seed} {number}"))
        for number in range(1, n + 1)
    ]


def _receipt(name: str, rng: random.Random) -> Question:
    currency = rng.choice(CURRENCIES)
    merchant = f"{rng.choice(OWNERS)} {rng.choice(TRADES)}"
    day = date(2024, 1, 1) + timedelta(days=rng.randrange(730))
    purchases, units, total = _purchases(rng, currency)
    rate = rng.choice((5, 7, 10, 20))
    if rng.random() < 0.5:
        tax = _line(f"Tax {rate}% added", currency.amount(total * rate // 100))
        total += total * rate // 100
    else:
        tax = _line(f"Tax {rate}% included", currency.amount(total * rate // (100 + rate)))
    card = f"{rng.randrange(10_000):04}" if rng.random() < 0.7 else None
    cash = _line("Cash handed over", currency.amount((total // 1000 + 1) * 1000))
    footer = [f"Paid by {rng.choice(('debit', 'credit'))} card **** {card}" if card else cash]
    if rng.random() < 0.5:
        footer.append(f"Loyalty card **** {rng.randrange(10_000):04}")
    if rng.random() < 0.5:
        footer.append(f"Returns until {day + timedelta(days=30):{currency.date_format}}")
    rng.shuffle(footer)
    lines = [
        merchant,
        f"{rng.randint(1, 240)} {rng.choice(STREETS)}",
        f"{day:{currency.date_format}} {rng.randint(8, 20):02}:{rng.randrange(60):02}",
        "",
        *purchases,
        tax,
        "",
        *footer,
    ]
    target = {
        "merchant": merchant,
        "date": day.isoformat(),
        "currency": currency.code,
        "units": units,
        "total_cents": total,
        "card_last4": card,
    }
    return Question(name, TASK + "\n".join(lines), target, family="receipts", grader="json")


def _purchases(rng: random.Random, currency: Currency) -> tuple[list[str], int, int]:
    """The printed lines, and the units and cents that they come to."""
    lines, voids, units, total = [], [], 0, 0
    for number, product in enumerate(rng.sample(list(PRODUCTS), rng.randint(3, 7))):
        quantity = rng.choice((1, 1, 1, 2, 2, 3, 4))
        cents = quantity * (PRODUCTS[product] + rng.randint(-30, 60))
        label = product if quantity == 1 else f"{quantity} x {product}"
        lines.append(_line(label, currency.amount(cents)))
        if number > 0 and rng.random() < 0.15:
            voids.append(_line(f"VOID {product}", f"-{currency.amount(cents)}"))
            continue
        if rng.random() < 0.2:
            coupon = rng.choice((20, 25, 50, 75))
            lines.append(_line("  Coupon", f"-{currency.amount(coupon)}"))
            cents -= coupon
        units += quantity
        total += cents
    return lines + voids, units, total


def _line(label: str, amount: str) -> str:
    return f"{label:<28}{amount:>10}"
