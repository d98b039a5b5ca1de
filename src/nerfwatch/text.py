"""Counts, money and untrusted text, as every message writes them."""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def money(dollars: float) -> str:
    return f"${dollars:,.2f}" if dollars >= 0.01 or not dollars else f"${dollars:.4f}"


def printable(text: str) -> str:
    """One line, with nothing in it that a terminal would act on."""
    return "".join(c if c.isprintable() else " " for c in text)
