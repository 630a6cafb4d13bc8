"""The steps that a patient records, and the messages of each language."""

import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

_LANGUAGE_DIRECTORY = Path(__file__).parent / "languages"

AUDIO_TYPE_LABELS = {
    "session": "Session",
    "silence": "Silence",
    "vowel_a": "Sustained /a/",
    "phrase": "Sentences",
    "max_phonation": "Phonation time",
    "glide": "Pitch glide",
}
OPTIONAL_TASKS = ("max_phonation", "glide")


@dataclass(frozen=True)
class Step:
    """One screen of the recorder.

    Attributes:
        name: Its identifier, stored with each recording.
        audio_type: The task.
        max_seconds: The duration after which the recorder stops.
        is_timed: Whether the patient is told to continue until then.
    """

    name: str
    audio_type: str
    max_seconds: int
    is_timed: bool


_STEPS = (
    Step("silence", "silence", 3, is_timed=True),
    *(Step(f"vowel_a_{number}", "vowel_a", 6, is_timed=True) for number in (1, 2, 3)),
    Step("phrase", "phrase", 60, is_timed=False),
    Step("max_phonation", "max_phonation", 60, is_timed=False),
    Step("glide", "glide", 20, is_timed=False),
)


def get_steps(optional_tasks: Collection[str]) -> list[Step]:
    """Return the standard steps, and those of `optional_tasks`, in order."""
    return [s for s in _STEPS if s.audio_type not in OPTIONAL_TASKS or s.name in optional_tasks]


@cache
def load_messages(language: str) -> dict[str, Any]:
    """Return the message catalog of `language`, a key of `get_language_choices()`."""
    return tomllib.loads((_LANGUAGE_DIRECTORY / f"{language}.toml").read_text("utf-8"))


@cache
def get_language_choices() -> dict[str, str]:
    """Return the name of each language that has a catalog, by its code."""
    codes = sorted(path.stem for path in _LANGUAGE_DIRECTORY.glob("*.toml"))
    return {code: load_messages(code)["name"] for code in codes}
