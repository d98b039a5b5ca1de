"""Sending alerts through Apprise. A destination's URL is a secret, and is named by its number."""

import hashlib
import logging
import os
import re
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

from nerfwatch.automation.alerts.outbox import Alert, Outbox
from nerfwatch.errors import NerfwatchError

ALERTS = "NERFWATCH_ALERTS"
_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Destination:
    number: int
    url: str = field(repr=False)

    def __str__(self) -> str:
        return f"destination {self.number} in {ALERTS}"

    def tag(self) -> str:
        """Its name in public. The hash is slow and short, since some URLs can be guessed."""
        return hashlib.scrypt(os.fsencode(self.url), salt=b"alerts", n=2**14, r=8, p=1).hex()[:6]

    def check(self) -> None:
        if not self._service():
            raise NerfwatchError(
                f"Apprise cannot use {self}. Write it as one of its URLs, such as ntfy://TOPIC."
            )

    def send(self, alert: Alert) -> bool:
        service = self._service()
        text = {"title": alert.title, "body": alert.body, "body_format": "text"}
        return bool(service and service.notify(**text, timeout=_TIMEOUT_SECONDS))

    def _service(self) -> Any:
        check_installed()
        import apprise

        logging.getLogger("apprise").disabled = True  # Its warnings quote URLs.
        service = apprise.Apprise()
        return service if service.add(self.url) else None


def destinations() -> list[Destination]:
    # A comma may also be part of a URL, as between the recipients of an e-mail.
    urls = re.split(r"[\s,]+(?=[\w+.-]+://)", os.environ.get(ALERTS, "").strip(", \t\r\n"))
    return [Destination(i, url) for i, url in enumerate(dict.fromkeys(filter(None, urls)), 1)]


def check_installed() -> None:
    if find_spec("apprise") is None:
        raise NerfwatchError(
            f"{ALERTS} is set, but Apprise, which sends alerts, is not installed. Install "
            "nerfwatch again with the extra `alerts`, or run: pip install apprise"
        )


def deliver(outbox: Outbox) -> list[Destination]:
    """Send each destination what it has not had, oldest first. Gives those that failed."""
    if not outbox.waiting():
        return []
    failed, owed = [], set()
    for destination in destinations():
        tag = destination.tag()
        for alert in outbox.waiting(tag):
            if not destination.send(alert):
                failed.append(destination)
                owed |= set(outbox.waiting(tag))
                break
            outbox.mark_sent(alert, tag)
    for alert in outbox.waiting():
        if alert not in owed:
            outbox.mark_sent(alert)
    return failed


def send_test() -> dict[Destination, bool]:
    """Whether each destination took a test alert."""
    if not (everyone := destinations()):
        raise NerfwatchError(f"There is nowhere to send alerts. Put Apprise URLs in {ALERTS}.")
    for destination in everyone:
        destination.check()
    alert = Alert("test", "nerfwatch: a test", "Alerts reach this destination.")
    return {destination: destination.send(alert) for destination in everyone}
