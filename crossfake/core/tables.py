"""Parquet tables that carry a format version, the library versions and a few notes, in `DataFrame.attrs`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from crossfake.core.errors import UserError, is_out_of_memory
from crossfake.core.files import whole_file
from crossfake.core.machine import library_versions

FORMAT = 2
# Format 1 held one track of each clip. These are the columns that it lacks, by a column that such a table has.
ADDED = {"frame": {"track": 0}, "offset": {"checksum": -1}}


def write_table(table: pd.DataFrame, path: Path, **notes: Any) -> None:
    table = table.reset_index(drop=True)
    table.attrs = {"format": FORMAT, "versions": library_versions(), **notes}
    with whole_file(path) as file:
        table.to_parquet(file, index=False, write_page_checksum=True)


def read_table(path: Path, columns: list[str] | None = None) -> pd.DataFrame:
    with damage_named(path):
        stored = pq.read_schema(path).names
        wanted = columns and [name for name in columns if name in stored]
        table = pd.read_parquet(path, columns=wanted, page_checksum_verification=True)
    if (found := table.attrs.get("format")) not in (1, FORMAT):
        raise UserError(f"{path} has format {found}, and this crossfake reads format {FORMAT}. Upgrade crossfake.")
    for name, value in (pair for key, added in ADDED.items() if key in stored for pair in added.items()):
        if name not in stored and name in (columns or [name]):
            table[name] = value
    return table


@contextmanager
def damage_named(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, pa.ArrowException) as error:
        if getattr(error, "errno", None) or is_out_of_memory(error):
            raise
        raise UserError(f"{path} is damaged. Remove it, and run `dvc repro` to make it again.") from None
