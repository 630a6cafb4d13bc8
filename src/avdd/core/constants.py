"""Labels, column names and audio type weights that every stage shares."""

HEALTHY, PATHOLOGICAL = LABELS = ("healthy", "pathological")
GENDERS = ("male", "female", "both")
# The audio type of an uncut recording, and the tasks that segmentation locates in it.
SESSION = "session"
SESSION_TASKS = ("vowel_a", "phrase")
# The `kind` of a corpus that joins other corpora.
POOL_KIND = "pool"
# A command reads an argument with one of these as a recordings table, and not as audio.
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
EXPERIMENT_COLUMNS = ["dataset", "audio_type", "gender"]
KEY_COLUMNS = [*EXPERIMENT_COLUMNS, "system", "balancing"]
# The output of `predict`.
DETECTION_COLUMNS = ["file", "decision", "probability", "reason"]
REGRESSION_COLUMNS = ["file", "prediction", "prediction_low", "prediction_high", "reason"]

SYNTHETIC_CAVEAT = "synthetic voices"
SHARED_SPEAKERS_CAVEAT = "speakers shared between training and test"

# The last convolution and the second transformer layer. Later layers encode phonetic content.
DEFAULT_ENCODER_LAYERS = (0, 2)

# The weight of each audio type in a visit's score. Fixed in advance, never tuned.
COMBINED_WEIGHTS = {"vowel_a": 0.3, "phrase": 0.7}


def get_audio_type_weights(audio_type: str) -> dict[str, float]:
    """Return the audio types that make up `audio_type`, with their weights in its score."""
    return COMBINED_WEIGHTS if audio_type == "combined" else {audio_type: 1.0}
