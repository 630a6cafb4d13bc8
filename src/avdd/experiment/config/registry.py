"""What a config can choose from. Each kind's protocol is in its package's `base`."""

from dataclasses import dataclass
from typing import Literal

from avdd.core.registry import Entry


@dataclass(frozen=True)
class CorpusEntry(Entry):
    """A `CorpusReader`. The layout of a user-defined corpus comes from the config."""

    is_user_defined: bool = False


CORPUS_READERS = {
    "demo": CorpusEntry("avdd.experiment.corpora.readers.demo:read_demo"),
    "svd": CorpusEntry("avdd.experiment.corpora.readers.svd:read_svd"),
    "avfad": CorpusEntry("avdd.experiment.corpora.readers.avfad:read_avfad"),
    "voiced": CorpusEntry("avdd.experiment.corpora.readers.voiced:read_voiced"),
    "pvqd": CorpusEntry("avdd.experiment.corpora.readers.pvqd:read_pvqd"),
    "table": CorpusEntry("avdd.experiment.corpora.readers.user:read_table", is_user_defined=True),
    "folders": CorpusEntry(
        "avdd.experiment.corpora.readers.user:read_folders", is_user_defined=True
    ),
}
USER_CORPUS_KINDS = tuple(kind for kind, entry in CORPUS_READERS.items() if entry.is_user_defined)


@dataclass(frozen=True)
class BalancingEntry(Entry):
    """A `BalancingMethod`. One that does not resample only weights the rows."""

    resamples: bool = True


BALANCING_METHODS = {
    "none": BalancingEntry("avdd.experiment.training.balancing.base:keep_rows", resamples=False),
    "smote": BalancingEntry("avdd.experiment.training.balancing.resampling:apply_smote"),
    "borderline_smote": BalancingEntry(
        "avdd.experiment.training.balancing.resampling:apply_borderline_smote"
    ),
    "svm_smote": BalancingEntry("avdd.experiment.training.balancing.resampling:apply_svm_smote"),
    "adasyn": BalancingEntry("avdd.experiment.training.balancing.resampling:apply_adasyn"),
    "smote_under": BalancingEntry(
        "avdd.experiment.training.balancing.resampling:apply_smote_and_undersampling"
    ),
    "class_weight": BalancingEntry(
        "avdd.experiment.training.balancing.base:apply_class_weights", resamples=False
    ),
    "age_weight": BalancingEntry(
        "avdd.experiment.training.balancing.base:apply_age_weights", resamples=False
    ),
}
WEIGHTS_ONLY = tuple(name for name, entry in BALANCING_METHODS.items() if not entry.resamples)


@dataclass(frozen=True)
class System:
    """Feature sets and a linear classifier. docs/method.md gives the reasons for each value."""

    feature_sets: tuple[str, ...]
    learner: Literal["svm", "ridge"] = "svm"
    # The SVM's C, or the inverse of the ridge penalty.
    strength: float = 1.0
    # Z-scores are clipped to this magnitude, in training too.
    z_limit: float | None = None
    # The least number of augmented copies of each training recording.
    min_copy_count: int = 0
    # The relative total variance of each of `feature_sets`; the default is equal shares.
    block_weights: tuple[float, ...] = ()
    # Whether test rows are clipped to the range of the training rows.
    clips_to_range: bool = True


SYSTEMS = {
    "paper": System(("compare",)),
    "egemaps": System(("egemaps",)),
    "acoustic": System(("compare", "spectral"), "ridge", z_limit=3),
    "encoder": System(("compare", "spectral", "encoder"), "ridge", z_limit=3),
    "encoder_only": System(("encoder",), "ridge", z_limit=3),
    "robust": System(
        ("whisper", "spectral", "clinical"),
        "ridge",
        1 / 3,
        z_limit=3,
        min_copy_count=2,
        block_weights=(4, 2, 1),
    ),
}


@dataclass(frozen=True)
class StudyEntry(Entry):
    """A `Study`, with what the DAG must know before importing it."""

    # The name of its model in avdd.experiment.config.settings.
    settings: str = "SystemStudySettings"
    # The tables that it writes beside the one of its own name.
    extra_tables: tuple[str, ...] = ()
    # Those with a row per recording. They name speakers, so they stay out of any report.
    parquet_tables: tuple[str, ...] = ()
    reads: Literal[
        "features", "predictions", "paper features", "shared band features", "test band features"
    ] = "features"
    # It also reads the features that input validators are fitted to.
    validates_input: bool = False
    # Whether it reads the folds' test predictions as well as features.
    reuses_predictions: bool = False
    # Whether it reads the folds' models.
    reads_fold_models: bool = False
    # Whether it is a `FoldStudy`.
    has_fold_jobs: bool = False


STUDIES = {
    "audit": StudyEntry(
        "avdd.experiment.studies.audit.analysis",
        "ComparisonSettings",
        ("confounds", "comparisons", "subgroups"),
        reads="predictions",
    ),
    "error_analysis": StudyEntry(
        "avdd.experiment.studies.error_analysis",
        "FinalModelSettings",
        ("calibration", "decision_curve"),
        reads="predictions",
    ),
    "operating_points": StudyEntry(
        "avdd.experiment.studies.operating_points",
        "OperatingPointSettings",
        ("roc",),
        reuses_predictions=True,
        has_fold_jobs=True,
    ),
    "robustness": StudyEntry(
        "avdd.experiment.studies.robustness",
        "RobustnessSettings",
        ("declines",),
        reads_fold_models=True,
        validates_input=True,
    ),
    "feature_importance": StudyEntry(
        "avdd.experiment.studies.feature_importance",
        extra_tables=("feature_weights",),
        has_fold_jobs=True,
    ),
    "sweep": StudyEntry(
        "avdd.experiment.studies.sweep",
        "TrainingSettings",
        reads="paper features",
        has_fold_jobs=True,
    ),
    # Part of every run that has a pool.
    "members": StudyEntry("avdd.experiment.studies.members", "AuditSettings", reads="predictions"),
    "learning_curve": StudyEntry("avdd.experiment.studies.learning_curve", has_fold_jobs=True),
    "cross_corpus": StudyEntry(
        "avdd.experiment.studies.cross_corpus",
        "TransferSettings",
        reads="shared band features",
        validates_input=True,
    ),
    # Part of every run that has `test_datasets`.
    "external": StudyEntry(
        "avdd.experiment.studies.external",
        "ExternalSettings",
        ("external_comparisons",),
        parquet_tables=("external_predictions",),
        reads="test band features",
        validates_input=True,
        reuses_predictions=True,
    ),
    # Part of every run of `paper` on the published lists.
    "reproduction": StudyEntry(
        "avdd.experiment.studies.reproduction", "ReproductionSettings", reads="predictions"
    ),
    "diagnosis": StudyEntry(
        "avdd.experiment.studies.diagnosis", "DiagnosisSettings", ("confusion",), has_fold_jobs=True
    ),
}
