"""The protocol of corpus readers, each of which yields the same recordings table."""

from collections.abc import Callable, Sequence

from avdd.experiment.config.registry import CORPUS_READERS
from avdd.experiment.config.settings import CorpusSettings
from avdd.experiment.corpora.manifest import COLUMNS, Corpus, Manifest
from avdd.experiment.corpora.sessions import add_session_tasks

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
    manifest.recordings = add_session_tasks(manifest.recordings)
    return manifest
