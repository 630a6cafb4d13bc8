"""Which regressions a config asks for, and what prevents them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from avdd.audio.artifacts import ARTIFACT_COLUMNS
from avdd.core.errors import AvddError, format_suggestion
from avdd.core.formatting import format_count, format_list
from avdd.experiment.config import limits
from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.config.loading import Config
from avdd.experiment.config.registry import BALANCING_METHODS, System
from avdd.experiment.corpora.manifest import COLUMNS
from avdd.experiment.corpora.readers.pvqd import PVQD_TARGETS

# The workflow gives these names to columns of its own, or to directories beside a target's.
RESERVED_NAMES = {
    *(set(COLUMNS) - {"age"}),
    *("dataset", "kind", "channel", "rate", "band_rate", "duration", "loudness", "codec"),
    *("digest", "reason", "detail", "fold", "case", "repeat", "design"),
    *ARTIFACT_COLUMNS,
    *BALANCING_METHODS,
}


class RegressionKey(NamedTuple):
    """The rows of one regression, and the column that it predicts."""

    experiment: ExperimentKey
    target: str


def select_regressions(
    dataset: str,
    rows_by_type: Mapping[str, pd.DataFrame],
    audio_types: Sequence[str],
    config: Config,
    notes: list[str],
) -> list[RegressionKey]:
    """Return the regressions that `dataset` has the speakers for, and add the others to `notes`.

    Args:
        dataset: Its name in `corpora`.
        rows_by_type: Its selected recordings, by audio type.
        audio_types: The requested audio types.
        config: Gives the targets and the genders.
        notes: The plan's notes.

    Raises:
        AvddError: If a regression exceeds MAX_REGRESSION_ROWS.
    """
    keys = []
    if config.targets and (others := set(config.systems) - set(get_regression_systems(config))):
        notes.append(f"regression skips {format_list(sorted(others))}: it takes only feature sets")
    min_speaker_count = max(limits.MIN_REGRESSION_SPEAKERS, config.fold_count)
    for target in (name for name in config.targets if name not in RESERVED_NAMES):
        if not any(target in rows for rows in rows_by_type.values()):
            notes.append(f"{dataset} has no {target}, so that regression is skipped")
            continue
        for audio_type in audio_types:
            if audio_type == "combined":
                notes.append(f"{dataset} {audio_type}: regression takes single audio types only")
            if (rows := rows_by_type.get(audio_type)) is None:
                continue
            for gender in config.genders:
                key = RegressionKey(ExperimentKey(dataset, audio_type, gender), target)
                rated = _get_rated_rows(rows, key)
                subject = f"the regression of {target} on {' '.join(key.experiment)} is skipped"
                if gender != "both" and not (rows.gender != "").any():
                    continue
                if (speaker_count := rated.speaker.nunique()) < min_speaker_count:
                    speakers = format_count(speaker_count, "speaker")
                    notes.append(f"{subject}: it has {speakers}, and needs {min_speaker_count}")
                elif rated[target].nunique() < 2:
                    notes.append(f"{subject}: all its values are equal")
                elif len(rated) * (1 + config.max_copy_count) > limits.MAX_REGRESSION_ROWS:
                    raise AvddError(
                        f"{' '.join(key.experiment)} has {len(rated):,} recordings with a "
                        f"{target}, and regression takes at most {limits.MAX_REGRESSION_ROWS:,}, "
                        "augmented copies included. Keep fewer per speaker."
                    )
                else:
                    keys.append(key)
    return keys


def _get_rated_rows(rows: pd.DataFrame, key: RegressionKey) -> pd.DataFrame:
    """Return those of the recordings `rows` that have the gender and the target of `key`."""
    gender = key.experiment.gender
    return rows[rows[key.target].notna() & ((rows.gender == gender) | (gender == "both"))]


def get_regression_systems(config: Config) -> list[str]:
    """Return the systems of `config` that bring no estimator or predictions of their own."""
    return [name for name in config.systems if isinstance(config.get_system(name), System)]


def find_target_problems(
    config: Config, regressions: Sequence[RegressionKey], notes: Sequence[str]
) -> Iterator[str]:
    """Yield a problem for each target of `config` that none of `regressions` predicts."""
    for target in config.targets:
        if target in RESERVED_NAMES:
            yield (
                f"config: targets: '{target}' is a name that avdd uses itself. "
                f"Rename the column, for example to {target}_rating."
            )
        elif not any(key.target == target for key in regressions):
            causes = [note for note in notes if f"regression of {target} on" in note]
            suggestion = "Name a numeric column of the table."
            if any(corpus.kind == "pvqd" for corpus in config.corpora_in_use.values()):
                suggestion = format_suggestion(target, PVQD_TARGETS)
            cause = f"{causes[-1]}." if causes else f"no corpus has '{target}'. {suggestion}"
            yield f"config: targets: {cause}"
    if config.targets and not get_regression_systems(config):
        yield "config: `targets` needs a system without `estimator` or `predictions`."
