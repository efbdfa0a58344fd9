"""Conversion of a pandas DataFrame to a run, by the same rules as an imported table."""

import warnings

import pandas as pd

from kafkabench.errors import InputError
from kafkabench.importing import result_tables, table_layouts
from kafkabench.importing.in_memory_run import in_memory_run
from kafkabench.importing.sheet_finder import SheetFinder
from kafkabench.store.entries import Run
from kafkabench.store.records import RunRecord

_NAME = "The table"


def run_of_frame(frame: pd.DataFrame) -> Run:
    """Return the run for a DataFrame of results. A named index is treated as a column."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"from_table takes a pandas DataFrame, not {type(frame).__name__}.")
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    values = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    sheets = SheetFinder({}, mark=".").of_values(_NAME, list(frame.columns), values)
    if not (sheets and all(map(table_layouts.has_results, sheets))):
        columns = ", ".join(map(str, frame.columns))
        raise InputError(f"{_NAME} has no records_per_s among {columns}. Rename that column.")
    ignored = ", ".join(table_layouts.ignored_columns(sheets[0]))
    if ignored:
        advice = "If one of them is a setting, name it set.NAME."
        warnings.warn(f"The columns {ignored} were not imported. {advice}", stacklevel=3)
    for sheet in sheets:
        for message in (*sheet.skipped, *result_tables.warnings_of(sheet)):
            warnings.warn(message, stacklevel=3)
    return in_memory_run(result_tables.read_results(sheets), RunRecord(name="table"))
