"""Model access and prices. A provider owns all that is particular to it."""

from nerfwatch.providers.arm import EFFORTS, Arm, Dollars, Effort
from nerfwatch.providers.connect import connect, provider_of
from nerfwatch.providers.prices import Price, list_price, price_of
from nerfwatch.providers.provider import CallFailed, Chat, Connection, Provider
from nerfwatch.providers.secrets import error_line, scrubber, url_secrets
