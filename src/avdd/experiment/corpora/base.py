"""The protocol of corpus readers, each of which yields the same recordings table."""

from collections.abc import Callable, Sequence

from avdd.experiment.config.registry import CORPUS_READERS
from avdd.experiment.config.settings import CorpusSettings
from avdd.experiment.corpora.manifest import COLUMNS, Corpus, Manifest
from avdd.experiment.corpora.sessions import add_session_tasks

type CorpusReader = Callable[[Corpus], Manifest]


def read_corpus(name: str, settings: CorpusSettings, targets: Sequence[str] = ()) -> Manifest:
    """Return the manifest of the corpus `name` that `settings` describe, opening no audio.

    A user's table also yields those of the numeric columns `targets` that it has.
    """
    reader: CorpusReader = CORPUS_READERS[settings.kind].load()
    manifest = reader(Corpus(name, settings, tuple(t for t in targets if t not in COLUMNS)))
    manifest.recordings = add_session_tasks(manifest.recordings)
    return manifest
