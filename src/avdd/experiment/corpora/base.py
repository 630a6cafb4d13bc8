"""Reading any kind of corpus as one recordings table, in which sessions yield their tasks."""

from collections.abc import Callable, Sequence

import pandas as pd

from avdd.core.constants import SESSION, SESSION_TASKS
from avdd.experiment.config.registry import CORPUS_READERS
from avdd.experiment.config.settings import CorpusSettings
from avdd.experiment.corpora.manifest import COLUMNS, Corpus, Manifest

type CorpusReader = Callable[[Corpus], Manifest]


def read_corpus(
    name: str,
    settings: CorpusSettings,
    targets: Sequence[str] = (),
    text_columns: Sequence[str] = (),
) -> Manifest:
    """Return the manifest of the corpus `name` that `settings` describe, opening no audio.

    A user's table also yields the numeric columns `targets`, and of `text_columns`, that it has.
    """
    reader: CorpusReader = CORPUS_READERS[settings.kind].load()
    targets = tuple(target for target in targets if target not in COLUMNS)
    text_columns = tuple(column for column in text_columns if column not in (*COLUMNS, *targets))
    manifest = reader(Corpus(name, settings, targets, text_columns))
    manifest.recordings = _add_session_tasks(manifest.recordings)
    return manifest


def _add_session_tasks(recordings: pd.DataFrame) -> pd.DataFrame:
    """Return the recordings table with a `vowel_a` and a `phrase` row for each session.

    A new row's `segment` names the task to locate when its audio is decoded. A task that the
    table already lists for the same file and visit, with its own `start` and `end`, gets none.
    """
    sessions = recordings[recordings.audio_type == SESSION]
    if sessions.empty:
        return recordings
    key_columns = ["path", "member", "visit"]
    session_keys = pd.MultiIndex.from_frame(sessions[key_columns])
    tables = [recordings]
    for task in SESSION_TASKS:
        listed_keys = pd.MultiIndex.from_frame(
            recordings[recordings.audio_type == task][key_columns]
        )
        rows = sessions[~session_keys.isin(listed_keys)]
        tables.append(
            rows.assign(recording=rows.recording + f"#{task}", audio_type=task, segment=task)
        )
    return pd.concat(tables).sort_values("recording", ignore_index=True)
