"""The version of the stored documents' layout."""

from typing import Any

SCHEMA_VERSION = 1


def stamped(docs: list[dict[str, Any]] | dict[str, Any]) -> list[dict[str, Any]]:
    """The documents, each with a ``schema_version``. Those that jobflow writes have none of their own."""
    return [
        document if "schema_version" in document else document | {"schema_version": SCHEMA_VERSION}
        for document in ([docs] if isinstance(docs, dict) else docs)
    ]
