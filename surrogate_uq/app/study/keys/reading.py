"""The keys that say how a table is read, wherever a study file names one."""

from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import Field

from ....tables import read_table
from ....tables.columns import refuse_gaps
from ....tables.table import LABELS_FIX, naming
from .section import Section


class TableFormat(Section):
    """The options of the table readers."""

    sheet: str | int | None = None
    header: bool | int | None = None
    names: list[str] | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    missing: list[str | float] = Field(default_factory=list)

    @property
    def format(self) -> dict[str, Any]:
        return self.stated(*TableFormat.model_fields)

    def columns_of(
        self, path: Path, columns: list[str], labels: bool = False, hint: str = ""
    ) -> pd.DataFrame:
        """Those columns of the file, with a value in every cell."""
        try:
            table = read_table(path, columns, **self.format)
        except ValueError as error:
            text = str(error).replace(f"{LABELS_FIX}, or the word in missing=", "remove the line")
            raise ValueError(text + hint * ("no column" in text)) from None
        with naming(path):
            if table.shape[1] != len(columns):
                raise ValueError(f"expected one column for each of {columns}.")
            if not labels:
                refuse_text(table)
            # Columns of different lengths may share a file, so a column may end early.
            refuse_gaps(table := table.loc[: table.last_valid_index()])
        return table


def refuse_text(table: pd.DataFrame) -> None:
    for column in table.select_dtypes(exclude=float):
        raise ValueError(f"the column {column!r} holds text; expected numbers.")
