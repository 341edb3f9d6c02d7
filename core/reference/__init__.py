"""The known phases against which candidates are judged."""

from .sources import load_reference
from .table import Phase, Reference

__all__ = ["Phase", "Reference", "load_reference"]
