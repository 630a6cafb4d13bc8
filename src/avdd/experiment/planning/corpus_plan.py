"""One dataset, as the DAG sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from avdd.core.fingerprint import hash_code, hash_values
from avdd.core.sources import FileSource
from avdd.experiment.config.registry import CORPUS_READERS
from avdd.experiment.corpora.manifest import AUDIO_COLUMNS
from avdd.experiment.datasets.partitions import DatasetPartition
from avdd.experiment.planning.corpus_sources import CorpusSource


@dataclass
class CorpusPlan:
    """A dataset's corpora, its recordings and each speaker's fold.

    Attributes:
        sources: The corpus, or the members of a pool.
        all_recordings: By audio type, the rows from `build_dataset_rows`, unselected ones included.
        partition: The folds.
    """

    sources: Sequence[CorpusSource]
    all_recordings: dict[str, pd.DataFrame]
    partition: DatasetPartition

    @cached_property
    def recordings(self) -> dict[str, pd.DataFrame]:
        """By audio type, the selected recordings."""
        return {name: rows[rows.is_selected] for name, rows in self.all_recordings.items()}

    @property
    def synthetic_directories(self) -> list[str]:
        """The directories of audio that a job must generate first."""
        return [source.settings.path for source in self.sources if source.settings.kind == "demo"]

    @cached_property
    def listings(self) -> dict[str, pd.DataFrame]:
        """By audio type, what extraction depends on: the audio and the selection, not labels."""
        columns = [*AUDIO_COLUMNS, "channel", "pool_member", "is_selected"]
        return {
            audio_type: rows[columns].assign(signature=self._get_signatures(rows))
            for audio_type, rows in self.all_recordings.items()
        }

    def get_megabytes(self, audio_type: str) -> float:
        """Return the size on disk of the recordings of `audio_type`."""
        sizes = (text.partition(":")[0] for text in self.listings[audio_type].signature.tolist())
        return sum(int(size) for size in sizes if size.isdigit()) / 1e6

    def _get_signatures(self, rows: pd.DataFrame) -> list[str]:
        # Synthetic files do not exist yet; the settings and the code determine them.
        synthetic_signatures = {
            source.pool_member: "demo"
            + hash_values(source.settings, hash_code(CORPUS_READERS["demo"].module_name))
            for source in self.sources
            if source.settings.kind == "demo"
        }
        return [
            synthetic_signatures.get(pool_member) or FileSource(path, member).get_signature()
            for path, member, pool_member in rows[["path", "member", "pool_member"]].to_numpy()
        ]
