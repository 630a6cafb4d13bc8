"""The built-in feature sets."""

from avdd.core.registry import Entry
from avdd.features.spec import ExtractorOptions

# Input validators are fitted to this feature set; no classifier reads it.
VALIDATION_FEATURE_SET = "validation"
# `encoder` runs the configured encoder, and `whisper` a fixed one.
ENCODER_FEATURE_SETS = {"encoder", "whisper"}
OPENSMILE_FEATURE_SETS = {"compare", "egemaps"}
# Their encoders where no config is read.
DEFAULT_OPTIONS = {
    "encoder": ExtractorOptions("facebook/wav2vec2-base-960h"),
    "whisper": ExtractorOptions("openai/whisper-base", layers=(0, 1, 2, 3)),
}
# Each is an `ExtractorFactory`.
FEATURE_SETS = {
    "compare": Entry("avdd.features.opensmile_backend:create_compare_extractor"),
    "egemaps": Entry("avdd.features.opensmile_backend:create_egemaps_extractor"),
    "spectral": Entry("avdd.features.spectral:create_extractor"),
    "clinical": Entry("avdd.features.clinical:create_extractor"),
    "encoder": Entry("avdd.features.encoder:create_extractor"),
    "whisper": Entry("avdd.features.encoder:create_extractor"),
    VALIDATION_FEATURE_SET: Entry("avdd.features.validation:create_extractor"),
}
# These hold the GIL for most of their work, so a large corpus is spread over processes.
GIL_BOUND_FEATURE_SETS = ("clinical", VALIDATION_FEATURE_SET)
# The `ExtractorFactory` of every function in the config's `feature_sets`.
USER_FUNCTION = Entry("avdd.features.user_function:create_extractor")
