"""Labels, audio types and column names that every stage shares."""

HEALTHY, PATHOLOGICAL = LABELS = ("healthy", "pathological")
# The audio type of an uncut recording, and the tasks that segmentation locates in it.
SESSION = "session"
SESSION_TASKS = ("vowel_a", "phrase")
# A command reads an argument with one of these as a recordings table, and not as audio.
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
EXPERIMENT_COLUMNS = ["dataset", "audio_type", "gender"]
KEY_COLUMNS = [*EXPERIMENT_COLUMNS, "system", "balancing"]
# The output of `predict`.
DETECTION_COLUMNS = ["file", "decision", "probability", "reason"]
REGRESSION_COLUMNS = ["file", "prediction", "prediction_low", "prediction_high", "reason"]

# The last convolution and the second transformer layer. Later layers encode phonetic content.
DEFAULT_ENCODER_LAYERS = (0, 2)
