"""The exceptions that are addressed to users."""

from typing import Any


class KilnflowError(ValueError):
    """A problem that the user can put right. Its message names the input and the way out."""


class PartialFailure(KilnflowError):
    """Some of the work was refused. ``rows`` holds the results of the rest."""

    def __init__(self, message: str, rows: list[dict[str, Any]]) -> None:
        super().__init__(message)
        self.rows = rows
