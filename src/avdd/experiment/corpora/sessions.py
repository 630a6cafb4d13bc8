"""The rows of the tasks that a `session` recording contains."""

import pandas as pd

from avdd.core.constants import SESSION, SESSION_TASKS


def add_session_tasks(recordings: pd.DataFrame) -> pd.DataFrame:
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
