"""Keys that depend on content alone."""

import hashlib
import json


def content_key(*parts: object) -> str:
    """128 bits of SHA-256 over JSON-like values, whatever the order of their dictionaries' keys."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def seed_for(seed: int, subject: str) -> int:
    """A 32-bit seed for one system or formula, so that its result does not depend on its batch."""
    return int(content_key(seed, subject)[:8], 16)
