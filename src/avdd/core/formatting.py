"""Display names and number formats for reports, figures and messages."""

import math
from collections.abc import Iterable

_RATED_QUALITIES = (
    *("severity", "grade", "roughness", "breathiness", "asthenia", "strain", "pitch", "loudness"),
)
_DISPLAY_NAMES = {
    "none": "no balancing",
    "smote": "SMOTE",
    "borderline_smote": "Borderline-SMOTE",
    "svm_smote": "SVM-SMOTE",
    "adasyn": "ADASYN",
    "smote_under": "SMOTE + under-sampling",
    "class_weight": "class weights",
    "age_weight": "age weights",
    "svd": "SVD",
    "avfad": "AVFAD",
    "voiced": "VOICED",
    "pvqd": "PVQD",
    **{f"cape_v_{name}": f"CAPE-V {name}" for name in _RATED_QUALITIES},
    **{f"grbas_{name}": f"GRBAS {name}" for name in _RATED_QUALITIES},
    "vowel_a": "vowel /a/",
    "vowel_i": "vowel /i/",
    "vowel_u": "vowel /u/",
    "both": "both sexes",
    "acc": "Accuracy",
    "recall_healthy": "Specificity",
    "recall_pathological": "Sensitivity",
    "f1": "F1",
    "uar": "UAR",
    "auc": "AUC",
    "date": "recording date",
    "pauses": "pause length",
    "snr": "signal-to-noise ratio",
    "noise_spectrum": "non-speech spectrum",
}


def get_display_name(name: str) -> str:
    """Return the display form of a config value or column `name`."""
    return _DISPLAY_NAMES.get(name, name.replace("_", " "))


def format_title(*names: str) -> str:
    """Return the display names of the non-empty `names`, separated by commas."""
    return ", ".join(get_display_name(name) for name in names if name)


def format_percent(fraction: float, digits: int = 1) -> str:
    """Return `fraction` in percent with `digits` decimals and no unit; a dash for NaN."""
    return "–" if math.isnan(fraction) else f"{100 * fraction:.{digits}f}"


def format_interval(value: float, low: float, high: float) -> str:
    """Return the fractions as `value (low to high)` in percent; only `value` if `low` is NaN."""
    if math.isnan(low):
        return format_percent(value)
    return f"{format_percent(value)} ({format_percent(low)} to {format_percent(high)})"


def format_scaled(value: float, scale: float, digits: int = 3) -> str:
    """Return `value` with the decimals that give `scale`, such as its error, `digits` digits."""
    return f"{value:z.{max(0, digits - 1 - math.floor(math.log10(scale or 1)))}f}"


def format_count(count: int, noun: str) -> str:
    """Return `count` with the singular or plural of `noun`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(items: Iterable[str]) -> str:
    """Return one or more `items` as `a, b and c`."""
    *leading, last = items
    return f"{', '.join(leading)} and {last}" if leading else last
