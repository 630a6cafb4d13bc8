"""The test lists of Ribas et al. Each training list is the union of the other four test lists."""

import json
from pathlib import Path

import pandas as pd

from avdd.core.constants import HEALTHY, PATHOLOGICAL
from avdd.core.errors import AvddError
from avdd.experiment.config.keys import GENDERS

# The authors state no licence, so the lists are downloaded and never shipped.
PUBLISHED_LISTS_URL = (
    "https://raw.githubusercontent.com/dayanavivolab/voicedisorder/"
    "e89522bbe9610726ca60778e045be1b042dad619/data/lst"
)
PUBLISHED_FOLD_COUNT = 5
_CORPUS_NAMES = {"svd": "Saarbruecken", "avfad": "AVFAD"}
_TASK_NAMES = {"vowel_a": "a_n", "phrase": "phrase"}
_LABELS = {"HEALTH": HEALTHY, "PATH": PATHOLOGICAL}


def get_published_list_paths(kind: str, audio_type: str) -> dict[tuple[str, int], str]:
    """Return the paths below data/lst by gender and fold; none if the paper lacks this task."""
    if kind not in _CORPUS_NAMES or audio_type not in _TASK_NAMES:
        return {}
    prefix = f"{_CORPUS_NAMES[kind]}/test_{_TASK_NAMES[audio_type]}"
    return {
        (gender, fold): f"{prefix}_{gender}_meta_data_fold{fold}.json"
        for gender in GENDERS
        for fold in range(1, PUBLISHED_FOLD_COUNT + 1)
    }


def read_published_lists(directory: Path, kind: str, audio_type: str) -> pd.DataFrame:
    """Read the lists in `directory` for a corpus `kind` and `audio_type`.

    Returns:
        Indexed by recording: `speaker`, `label`, and each gender's fold (0 for none).
    """
    rows: dict[str, dict[str, object]] = {}
    for (gender, fold), name in get_published_list_paths(kind, audio_type).items():
        path = directory / name
        try:
            for entry in json.loads(path.read_bytes())["meta_data"]:
                metadata = {"speaker": entry["speaker"], "label": _LABELS[entry["label"]]}
                rows.setdefault(Path(entry["path"]).stem, metadata)[f"fold_{gender}"] = fold
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise AvddError(f"{path} is not one of the authors' lists: {error}.") from None
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("recording")
    return table.fillna(0).astype({f"fold_{gender}": int for gender in GENDERS})
