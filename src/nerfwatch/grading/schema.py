"""JSON Schema checks. They run only in the worker: a `pattern` can backtrack without end."""

import json
from decimal import Decimal
from functools import lru_cache
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012


def problem(text: str) -> str:
    """What is wrong with a schema, or "" if nothing is."""
    schema = json.loads(text)
    if not isinstance(schema, dict):
        return "it is not an object"
    kind = validator_for(schema, default=Draft202012Validator)
    if schema and not schema.keys() & {*kind.VALIDATORS, "$schema"}:
        return "it has no schema keyword, so every reply would pass"
    try:
        kind.check_schema(schema)
        root = Resource.from_contents(schema, default_specification=DRAFT202012)
        _resolve_references(root, Registry().resolver_with_root(root))
    except SchemaError as error:
        return error.message[:100]
    except Unresolvable as error:
        return f'"{error.ref}" is not inside the schema, and nothing is fetched'
    return ""


def is_valid(answer: str, schema: str) -> bool:
    """Whether the JSON text `answer` is valid under a schema that has no problem."""
    return bool(_validator(schema).is_valid(_load(answer)))


@lru_cache(maxsize=256)
def _validator(text: str) -> Any:
    schema = _load(text)
    # The default registry fetches remote references. An empty one cannot.
    return validator_for(schema, default=Draft202012Validator)(schema, registry=Registry())


def _load(text: str) -> Any:
    # As floats, 19.99 is not a multiple of 0.01.
    return json.loads(text, parse_float=Decimal)


def _resolve_references(resource: Resource[Any], resolver: Any) -> None:
    if isinstance(resource.contents, dict) and "$ref" in resource.contents:
        resolver.lookup(resource.contents["$ref"])
    for part in resource.subresources():
        _resolve_references(part, resolver.in_subresource(part))
