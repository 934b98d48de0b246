"""How the readers tell what they decided."""

from collections.abc import Sequence


class TableWarning(UserWarning):
    """The reader of a table left something out, or took a decision that the user should check."""


def listing(items: Sequence[object], most: int = 12) -> str:
    """The first few items, for a message."""
    shown = ", ".join(repr(item[:60] if isinstance(item, str) else item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"
