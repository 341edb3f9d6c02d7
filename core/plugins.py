"""Building a generator or a predictor from its name."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from .errors import KilnflowError


def load_plugin(kind: str, name: str, built_in: Mapping[str, str], **arguments: Any) -> Any:
    """An instance of one of ``built_in``, or of a user's class named as ``package.module:Class``."""
    if ":" not in name:
        key = name.lower().replace("-", "_")
        if key not in built_in:
            raise KilnflowError(f'There is no {kind} "{name}". Choose from {", ".join(built_in)}.')
        return resolve_name(built_in[key])(**arguments)
    try:
        plugin = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise KilnflowError(f'Cannot import the {kind} "{name}": {error}.') from error
    return plugin(**arguments)
