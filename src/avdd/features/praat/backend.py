"""The optional dependency on praat-parselmouth, which is imported on first use."""

from types import ModuleType
from typing import Any

import numpy as np

from avdd.core.errors import AvddError

# A Praat object; Parselmouth has no type stubs.
type PraatObject = Any


def import_parselmouth() -> ModuleType:
    """Return the parselmouth module, or raise AvddError with the installation instructions."""
    try:
        import parselmouth  # ty: ignore[import-not-found] (a binary module without stubs)
    except ImportError:
        raise AvddError(
            "the clinical measures need praat-parselmouth, which has wheels for Python 3.14 and "
            "none for 3.15. In avdd's source directory, run: python3.14 -m venv .clinic && "
            '.clinic/bin/pip install ".[clinical,encoder]"'
        ) from None
    return parselmouth


def create_sound(signal: np.ndarray, sample_rate: float) -> PraatObject:
    """Return a Praat Sound that holds signal, shape (sample_count,)."""
    return import_parselmouth().Sound(signal.astype(float), sample_rate)


def run_command(objects: PraatObject, command: str, *arguments: float | str) -> Any:
    """Run a Praat menu command on one object or a list of them, and return its result."""
    return import_parselmouth().praat.call(objects, command, *arguments)
