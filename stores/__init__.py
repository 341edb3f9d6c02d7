"""Where results live: maggma stores on SQLite or MongoDB, and the builders that fill the public collections."""

from .results import ResultStore, open_store

__all__ = ["ResultStore", "open_store"]
