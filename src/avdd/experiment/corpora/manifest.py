"""The recordings table: the one description of a corpus that later stages read."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import pandas as pd

from avdd.core.errors import MissingCorpusError
from avdd.experiment.config.settings import CorpusSettings
from avdd.tables.rows import TableOptions

NUMERIC_COLUMNS = ["start", "end", "age"]
# `member` is the file's name inside the archive at `path`; `defect` is known before decoding.
# `segment` names the task to locate between `start` and `end`, if they span a whole session.
AUDIO_COLUMNS = ["recording", "path", "member", "start", "end", "segment", "defect"]
METADATA_COLUMNS = [
    "speaker",
    "visit",
    "gender",
    "age",
    "date",
    "label",
    "diagnosis",
    "site",
    "device",
]
COLUMNS = [*AUDIO_COLUMNS, "audio_type", *METADATA_COLUMNS]


@dataclass(frozen=True)
class Corpus:
    """One entry of the config's `corpora`."""

    name: str
    settings: CorpusSettings
    # The regression targets to read from a user's table, besides `COLUMNS`.
    targets: tuple[str, ...] = ()
    # Further columns of a user's table to read, as text.
    text_columns: tuple[str, ...] = ()

    @property
    def path(self) -> Path:
        """The configured path. Raises MissingCorpusError if it does not exist."""
        path = Path(self.settings.path).expanduser()
        if not path.exists():
            raise self.create_missing_error(f"{path} does not exist")
        return path

    @property
    def table_options(self) -> TableOptions:
        """The settings that decide how this corpus's tables are read."""
        names = [option.name for option in fields(TableOptions) if option.name != "setting_names"]
        return TableOptions(
            **self.settings.model_dump(include=set(names)),
            setting_names={name: f"corpora.{self.name}.{name}" for name in names},
        )

    def create_missing_error(self, cause: str) -> MissingCorpusError:
        """Return the error for a corpus that is absent because of `cause`, with a hint."""
        hint = f"Set corpora.{self.name}.path to where it is"
        if self.settings.kind in ("svd", "voiced"):
            hint += ", or fetch it with `snakemake --cores 1 download` and the same config"
        elif self.settings.kind == "avfad":
            hint += "; its authors provide it on request"
        elif self.settings.kind == "pvqd":
            hint += "; download its archive from https://data.mendeley.com/datasets/9dz247gnyb"
        return MissingCorpusError(f"corpus {self.name}: {cause}. {hint}.")


@dataclass
class Manifest:
    """The output of a corpus reader.

    Attributes:
        recordings: One row per recording, with `COLUMNS`.
        expected: The recording count of each audio type according to the corpus's metadata.
        problems: Errors that stop the run.
        notes: Remarks for the report, which must not quote the user's files.
        hints: Remarks for the console, which may.
        channels_by_visit: The microphone's channel in the visits that differ from the corpus.
    """

    recordings: pd.DataFrame
    expected: dict[str, int] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)
    channels_by_visit: Mapping[str, int] = field(default_factory=dict)


def build_recordings_table(
    rows: Iterable[Mapping[str, Any]],
    target_columns: Sequence[str] = (),
    text_columns: Sequence[str] = (),
) -> pd.DataFrame:
    """Return `rows` as a table with `COLUMNS` and the other two, sorted by recording.

    A missing field becomes NaN in `NUMERIC_COLUMNS` and `target_columns`, and else an empty string.
    """
    sorted_rows = sorted(rows, key=lambda row: row["recording"])
    return pd.DataFrame(
        {
            name: pd.Series([row.get(name, math.nan) for row in sorted_rows], dtype=float)
            if name in NUMERIC_COLUMNS or name in target_columns
            else pd.Series([row.get(name, "") for row in sorted_rows], dtype=str)
            for name in [*COLUMNS, *target_columns, *text_columns]
        }
    )
