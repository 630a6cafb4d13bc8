"""The rows of multi-condition training: each recording's copies through simulated channels."""

import pandas as pd


def create_copy_rows(rows: pd.DataFrame, copy_count: int) -> pd.DataFrame:
    """Return `copy_count` rows for each of `rows`, ordered by copy and then as `rows`.

    A copy has its own `recording`, and a `copy_index` counted from 1. All other columns are its
    original's, so it has the same speaker and fold.
    """
    copies = [
        rows.assign(recording=rows.recording + f"#copy{index}", copy_index=index)
        for index in range(1, copy_count + 1)
    ]
    return pd.concat(copies, ignore_index=True)


def append_copy_rows(rows: pd.DataFrame, copy_count: int) -> pd.DataFrame:
    """Return `rows`, from `select_rows`, followed by their copies, which belong to no case."""
    copies = create_copy_rows(rows, copy_count).assign(case=-1)
    return pd.concat([rows, copies], ignore_index=True)
