"""Inspecting a dataset that may be a selection or a pool, one whole corpus at a time."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from avdd.audio.bandwidth import select_shared_band_rate
from avdd.experiment.config.keys import TaskKey
from avdd.experiment.datasets.cohort import UNSELECTED_REASON
from avdd.experiment.datasets.inspection import check_channel_setting, inspect_audio

MEMBERSHIP_COLUMNS = ["pool_member", "is_selected"]


def inspect_dataset(
    listing: pd.DataFrame, task: TaskKey, cache_directory: Path, thread_count: int
) -> pd.DataFrame:
    """Return the table of `inspect_audio` for a `listing` that also has `MEMBERSHIP_COLUMNS`.

    Each corpus is inspected whole, so its bandwidth and exclusions do not depend on the selection
    or on the other members. Unselected recordings then get the reason `UNSELECTED_REASON`.
    """
    tables = []
    for member, rows in listing.groupby("pool_member", sort=False):
        audio = rows.drop(columns=MEMBERSHIP_COLUMNS)
        inspected = inspect_audio(audio, task, cache_directory, thread_count)
        inspected.loc[~rows.is_selected.to_numpy(), "reason"] = UNSELECTED_REASON
        tables.append(inspected.assign(pool_member=member))
    band_rate = combine_band_rates(table.band_rate.iloc[0] for table in tables)
    return pd.concat(tables, ignore_index=True).assign(band_rate=band_rate)


def check_channel_settings(inspected: pd.DataFrame, dataset: str) -> None:
    """Apply `check_channel_setting` to each corpus in `inspected`, from `inspect_dataset`."""
    for member, rows in inspected.groupby("pool_member", sort=False):
        check_channel_setting(rows, str(member) or dataset)


def combine_band_rates(band_rates: Iterable[int]) -> int:
    """Return the `band_rate` at which corpora with these `band_rates` can be compared."""
    rates = {int(rate) for rate in band_rates}
    return select_shared_band_rate(list(rates)) if len(rates) > 1 else rates.pop()
