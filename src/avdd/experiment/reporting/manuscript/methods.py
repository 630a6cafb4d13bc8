"""A methods paragraph, generated from a run. It holds no speaker ID and no path."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from avdd.core.formatting import format_count, format_list, format_title, get_display_name
from avdd.core.io import read_csv, write_text
from avdd.experiment.config.keys import (
    COMBINED_WEIGHTS,
    SHARED_SPEAKERS_CAVEAT,
    Coverage,
    Design,
    TaskKey,
    get_base_name,
    has_fixed_weights,
)
from avdd.experiment.config.loading import Config
from avdd.experiment.config.redaction import get_versions
from avdd.experiment.config.registry import SYSTEMS, WEIGHTS_ONLY, System
from avdd.experiment.config.settings import CorpusSettings, SystemDefinition
from avdd.experiment.evaluation.bootstrap import get_design_effect
from avdd.experiment.evaluation.regression_metrics import REFERENCE_NAMES
from avdd.experiment.reporting.latex import format_latex
from avdd.experiment.reporting.manuscript import citations
from avdd.experiment.reporting.manuscript.citations import cite
from avdd.experiment.reporting.manuscript.tables import build_demographics_table
from avdd.experiment.reporting.summaries import format_fold_notes, format_recording_counts
from avdd.experiment.training.ridge_regression import MAX_STRETCH
from avdd.features.spec import get_public_model_name
from avdd.models.regression import INTERVAL_COVERAGE

_FEATURE_DESCRIPTIONS = {
    "compare": f"the 6,373 ComParE functionals of openSMILE{cite('weninger2013', 'eyben2010')}",
    "egemaps": f"the 88 eGeMAPS v02 functionals of openSMILE{cite('eyben2016', 'eyben2010')}",
    "spectral": "statistics of the log-mel spectrum, the cepstral peak and the energy below F0",
    "clinical": f"Praat's measures of F0, jitter, shimmer, HNR and CPPS{cite('jadoul2018')}",
}
_ENCODER_CITATIONS = {"wav2vec2": "baevski2020", "whisper": "radford2022"}
_BALANCING_CITATIONS = {
    "smote": ["chawla2002"],
    "smote_under": ["chawla2002"],
    "borderline_smote": ["han2005"],
    "svm_smote": ["nguyen2011"],
    "adasyn": ["he2008"],
}
_TOOL_CITATIONS = {
    "avdd": ["avdd"],
    "scikit-learn": ["pedregosa2011"],
    "imbalanced-learn": ["lemaitre2017"],
}
_STUDY_DESCRIPTIONS = {
    "error_analysis": (
        "Probabilities came from Platt scaling of others' held-out scores, and were assessed at a "
        "prevalence of {prevalence} by their calibration slope and intercept, the Brier score and "
        "a decision curve."
    ),
    "operating_points": "Operating points were chosen by cross-validation in each training fold.",
    "robustness": (
        "Robustness was tested by scoring test recordings again after simulated changes of pauses, "
        "gain, sample rate, codec, noise, room and bandwidth."
    ),
    "feature_importance": "Feature groups were assessed by masking, and by training without them.",
    "sweep": "The support vector machine's kernel and C were tuned by nested cross-validation.",
    "learning_curve": "Learning curves came from random subsets of the training speakers.",
    "diagnosis": "Groups of diagnoses, where given, were classified by one-versus-one voting.",
}
_GENDER_NAMES = {"male": "male speakers", "female": "female speakers", "both": "both together"}
_PREPROCESSING_STEPS = {
    "standard": "trimmed of silence and long pauses, and scaled to a fixed RMS level",
    "none": "neither trimmed nor scaled",
}
# These use a published feature set and classifier as they are; the others were designed on SVD.
_PUBLISHED_SYSTEMS = ("paper", "egemaps")

_CORPUS_DESCRIPTIONS = {
    "demo": "synthetic voices, which say nothing about real patients",
    "svd": f"the Saarbrücken Voice Database{cite('svd')}",
    "avfad": f"the Advanced Voice Function Assessment Databases{cite('jesus2017')}",
    "voiced": f"the VOICED database{cite('cesari2018', 'goldberger2000')}",
    "pvqd": f"the Perceptual Voice Qualities Database{cite('walden2022')}",
}


class MethodsPaths(NamedTuple):
    """The outputs of `write_methods`."""

    latex: str
    text: str
    bibliography: str
    demographics: str


def write_methods(
    config: Config,
    coverage: Mapping[TaskKey, Coverage],
    cohort_paths: Sequence[str],
    summary_path: str | None,
    regression_path: str | None,
    output_paths: MethodsPaths,
) -> None:
    """Write the methods paragraph of the run of `config`, its bibliography and its demographics.

    Args:
        config: The run's settings.
        coverage: How much of each corpus is on disk.
        cohort_paths: The cohort file of each dataset and audio type.
        summary_path: tables/summary.csv; None or empty if the run trains no detector.
        regression_path: tables/regression.csv; None or empty if the run has no `targets`.
        output_paths: The files to write.
    """
    cohorts = pd.concat(map(pd.read_parquet, cohort_paths), ignore_index=True)
    sentences: list[str] = []
    for name, rows in cohorts.groupby("dataset", sort=False):
        sentences += describe_dataset(str(name), config, rows, coverage)
    if config.trained_systems:
        sentences.append(describe_audio(config, cohorts))
    if summary_path:
        sentences += _describe_systems(config)
        sentences += _describe_evaluation(config, read_csv(summary_path))
        sentences += _describe_studies(config)
    if regression_path:
        sentences += _describe_regression(config, read_csv(regression_path), bool(summary_path))
    text = " ".join([*sentences, _describe_software(), *config.methods_text.split()])
    write_text(citations.format_cited_latex(text), output_paths.latex)
    write_text(citations.remove_citations(text) + "\n", output_paths.text)
    write_text(citations.format_bibliography(text), output_paths.bibliography)
    demographics = format_latex(build_demographics_table(cohorts), "demographics")
    write_text(demographics, output_paths.demographics)


def _describe_software() -> str:
    versions = (
        f"{name.replace('python', 'Python')} {version}{cite(*_TOOL_CITATIONS.get(name, []))}"
        for name, version in get_versions().items()
    )
    return f"The software was {format_list(versions)}."


def _describe_systems(config: Config) -> Iterator[str]:
    designed = []
    for name in config.systems:
        system, subject = config.get_system(name), f"The {get_display_name(name)} system"
        if isinstance(system, SystemDefinition) and system.predictions:
            yield (
                f"{subject} was scored outside avdd on the same folds, with a decision threshold "
                f"of {system.threshold:g}."
            )
            continue
        if name in config.audio_systems:
            balancings = format_list(map(get_display_name, config.get_balancings(name)))
            preprocessing = config.system_definitions[name].preprocessing
            yield (
                f"{subject} trained {_describe_classifier(system)} on the signals of each training "
                f"fold (preprocessing: {preprocessing}), with {balancings}."
            )
            yield from _describe_augmentation(config, [name])
            continue
        features = _list_features(name, config)
        yield f"{subject} applied {_describe_classifier(system)} to these features: {features}."
        if (preprocessing := config.get_extraction(name).preprocessing) != config.preprocessing:
            yield f"Its audio was {_PREPROCESSING_STEPS[preprocessing]}."
        definition = config.system_definitions.get(name)
        base_name = (definition.extends if definition else name) or ""
        if name == "paper":
            yield f"Ribas et al.{cite('ribas2023')} published that system."
        if base_name in SYSTEMS and base_name not in _PUBLISHED_SYSTEMS:
            designed.append(get_display_name(name))
    if designed:
        subject = "system was" if len(designed) == 1 else "systems were"
        yield (
            f"The {format_list(designed)} {subject} designed on SVD, so results on that corpus "
            "may be optimistic."
        )
    if config.trained_systems:
        yield from _describe_training(config)


def _list_features(system: str, config: Config) -> str:
    names = config.get_system(system).feature_sets
    return "; ".join(_describe_features(name, config) for name in names)


def _describe_features(name: str, config: Config) -> str:
    encoder, name = config.get_encoder(name), get_base_name(name)
    if definition := config.feature_sets.get(name):
        source = (
            f"computed by {definition.function}" if definition.function else "read from a table"
        )
        return f"the set {name}, {source}"
    if encoder is None:
        return _FEATURE_DESCRIPTIONS.get(name, f"the set {name}")
    model = get_public_model_name(encoder.model)
    keys = [key for family, key in _ENCODER_CITATIONS.items() if family in model.lower()]
    layers = format_list(map(str, encoder.layers))
    return (
        f"the mean and standard deviation over time of the frozen encoder {model}{cite(*keys)} at "
        f"depth {layers}, where 0 is its last convolution"
    )


def _describe_classifier(system: System | SystemDefinition) -> str:
    if isinstance(system, SystemDefinition):
        values = [f"{key} = {value}" for key, value in system.parameters.items()]
        values += [
            f"{key} selected from {', '.join(map(str, candidates))} by cross-validation inside "
            "each training fold"
            for key, candidates in system.search.items()
        ]
        return f"{system.estimator_name} ({'; '.join(values) or 'default parameters'})"
    if system.learner == "svm":
        return (
            f"a linear support vector machine (C = {system.strength:g}, with the kernel divided by "
            "the number of features and by their variance)"
        )
    clipping = f", z-scores clipped to ±{system.z_limit:g}" if system.z_limit else ""
    penalty = f"penalty {1 / system.strength:g} times the mean squared row norm"
    return f"a ridge classifier ({penalty}, feature sets weighted equally{clipping})"


def _describe_augmentation(config: Config, systems: Iterable[str]) -> Iterator[str]:
    for system in systems:
        channel = "through a simulated room, noise, microphone response and codec"
        if seconds := config.get_augmentation(system).excerpt_seconds:
            channel = (
                f"as a random excerpt with about {seconds:g} s of speech, in turn {channel}, "
                "unchanged, and through a simulated phone's voice processing"
            )
        if copy_count := config.get_copy_count(system):
            yield (
                f"For the {system} system, each training recording was added "
                f"{format_count(copy_count, 'more time')} {channel}; no such copy was tested on."
            )


def _describe_training(config: Config) -> Iterator[str]:
    yield from _describe_augmentation(config, config.trained_systems)
    clipping = ", and clipped to their range there" * config.clip_features
    yield f"Features were standardised on the training folds{clipping}."
    methods = format_list(
        get_display_name(name) + cite(*_BALANCING_CITATIONS.get(name, []))
        for name in config.balancing
    )
    has_sampler = any(name not in WEIGHTS_ONLY for name in config.balancing)
    neighbours = f" (k = {config.smote.neighbours} for over-sampling)" * has_sampler
    yield f"We trained with {methods}{neighbours}; test folds were never balanced."


def _describe_design(config: Config) -> str:
    if config.design is Design.FIXED:
        return (
            "We trained and tested once, on a fixed speaker-disjoint partition. Any validation "
            "recordings chose the decision threshold and the tuned parameters."
        )
    if config.design is Design.LEAVE_ONE_SPEAKER_OUT:
        return (
            "We ran leave-one-speaker-out cross-validation. Confounds, calibration and other "
            f"analyses that fit their own models used {config.fold_count} speaker-disjoint folds."
        )
    design = "speaker-disjoint folds, stratified by class and sex"
    if config.partition == "published":
        design = f"the folds of Ribas et al.{cite('ribas2023')} where they exist, and else {design}"
    repeats = f", repeated on {config.repeats} partitions" * (config.repeats > 1)
    return f"We ran {config.folds}-fold cross-validation{repeats}, with {design}."


def _describe_evaluation(config: Config, summary: pd.DataFrame) -> Iterator[str]:
    if "combined" in set(summary.audio_type) and not has_fixed_weights(config.combined_audio_types):
        yield (
            "A visit's combined score was the weighted mean over those that it had of "
            f"{format_list(map(get_display_name, config.combined_audio_types))}. The weights came "
            "from a linear discriminant of cross-validated scores inside each training fold."
        )
    elif "combined" in set(summary.audio_type):
        weights = (
            f"{w:g} for the {get_display_name(name)}" for name, w in COMBINED_WEIGHTS.items()
        )
        yield f"A visit's combined score had the fixed weights {format_list(weights)}."
    yield _describe_design(config)
    shared = summary[summary.caveat == SHARED_SPEAKERS_CAVEAT]
    for dataset, audio_type in shared[["dataset", "audio_type"]].drop_duplicates().to_numpy():
        yield f"The folds of {format_title(dataset, audio_type)} share speakers."
    if set(summary.gender) != {"both"}:
        groups = format_list(_GENDER_NAMES[gender] for gender in summary.gender.unique())
        yield f"Models were trained and tested on {groups}."
    scope = "averaged over the test folds" if config.design is Design.FOLDS else "of all test rows"
    yield (
        "The primary metric was the unweighted average recall (UAR), the mean of sensitivity and "
        f"specificity, {scope}."
    )
    yield from (f"For {note}." for note in format_fold_notes(summary))
    if "audit" in config.studies:
        yield (
            "Matched metrics weight both classes to the same distribution of sex and five-year age "
            f"bands. Confidence intervals (95%) came from {config.bootstrap:,} Bayesian bootstrap "
            f"resamples of speakers with a Jeffreys prior.{_describe_design_effect(config)} "
            "Paired differences were tested by t-tests with that "
            "variance and Holm's adjustment. Age, sex and each other known confound were given "
            "alone to class-weighted gradient boosting on the same folds."
        )


def _describe_design_effect(config: Config) -> str:
    if config.design is Design.FIXED:
        return ""
    excess = ", and increased by any excess variance between the folds' models"
    return (
        f" The dependence between folds cannot be estimated from one sample{cite('bengio2004')}. "
        f"To allow for it, the variance was multiplied by {get_design_effect(config.repeats):.3g}, "
        f"a factor that comes from avdd's own coverage simulation{cite('avdd')}"
        f"{excess * (config.design is Design.FOLDS)}."
    )


def _describe_studies(config: Config) -> Iterator[str]:
    for name in config.studies:
        if name == "cross_corpus" and len(config.datasets) > 1:
            others = ", and on all corpora but one," * (len(config.datasets) > 2)
            yield (
                f"In a cross-corpus test, each system was trained on one corpus{others} and "
                "scored every recording of another with the same task, at their shared bandwidth, "
                "before and after calibration on up to 20 of its healthy speakers, who were then "
                "not scored."
            )
        elif name == "external" and config.test_datasets:
            names = format_list(map(get_display_name, config.test_datasets))
            yield (
                "For external validation, each system was fitted on all of each training corpus, "
                f"and scored every recording of {names} "
                "once, at the corpora's shared bandwidth and at a threshold chosen in training. "
                "No speaker or recording was known to be in both. Recordings that input validation "
                "would decline were scored too, and their rate is reported. These confidence "
                f"intervals came from {config.bootstrap:,} resamples of the test speakers alone."
            )
        elif description := _STUDY_DESCRIPTIONS.get(name):
            yield description.format(prevalence=f"{100 * config.prevalence:g}%")


def _describe_regression(
    config: Config, metrics: pd.DataFrame, is_detecting: bool
) -> Iterator[str]:
    """Describe regression.csv's `metrics`, and the systems' features unless `is_detecting`."""
    systems = [name for name in config.systems if name in set(metrics.system)]
    targets = format_list(map(get_display_name, metrics.target.unique()))
    names = f"the {format_list(map(get_display_name, systems))} system" + "s" * (len(systems) > 1)
    yield f"We predicted {targets} by ridge regression on the features of {names}."
    if not is_detecting:
        for name in systems:
            features = _list_features(name, config)
            yield f"The {get_display_name(name)} system had these features: {features}."
        yield from _describe_augmentation(config, systems)
    yield (
        "Each training fold selected the penalty and an identity or logit link by its "
        "leave-one-speaker-out error. Scores were stretched towards the target's variance by a "
        f"factor of at most {MAX_STRETCH:g}. Held-out residuals, by speaker and by any three or "
        f"more sites, gave conformal {INTERVAL_COVERAGE:.0%} prediction intervals whose width is "
        "linear in the estimate."
    )
    by_site = ", and leave-site-out" * ("leave_site_out" in set(metrics.evaluation))
    baselines = format_list(
        text for name, text in REFERENCE_NAMES.items() if name in set(metrics.system)
    )
    yield (
        f"The regression was evaluated in {config.folds} cross-validation folds{by_site}, beside "
        f"{baselines}. Its primary metric was the root-mean-square error (RMSE), pooled over the "
        "test folds, with a 95% confidence interval from resampling speakers."
    )


def describe_dataset(
    name: str, config: Config, cohort: pd.DataFrame, coverage: Mapping[TaskKey, Coverage]
) -> Iterator[str]:
    """Yield the source, coverage, counts and exclusions of the dataset `name`, from `cohort`."""
    settings = config.corpora[name]
    source = _describe_corpus(settings)
    if settings.members:
        members = format_list(
            _describe_corpus(config.corpora[member]) for member in settings.members
        )
        source = f"a pool of {members}{_describe_selection(settings)}"
    counts_by_type = {t: coverage[TaskKey(name, t)] for t in cohort.audio_type.unique()}
    if any(present < listed for listed, present in counts_by_type.values()):
        source = f"a part of {source}"
    if name in config.test_datasets:
        yield f"The external test set {get_display_name(name)} came from {source}."
    elif name == settings.kind:
        yield f"We used {source}."
    else:
        yield f"The {get_display_name(name)} dataset came from {source}."
    for audio_type, (listed_count, present_count) in counts_by_type.items():
        rows = cohort[cohort.audio_type == audio_type]
        usable, reasons = rows[rows.reason == ""], rows.reason[rows.reason != ""].value_counts()
        task = "" if audio_type == "recording" else f" {get_display_name(audio_type)}"
        clauses = []
        if present_count < listed_count:
            clauses.append(f"{present_count:,} were available to us")
        if (removed_count := present_count - len(rows)) > 0:
            clauses.append(f"the selection criteria removed {removed_count:,}")
        if len(reasons):
            causes = ", ".join(f"{format_title(str(r))}: {n:,}" for r, n in reasons.items())
            clauses.append(f"we excluded {reasons.sum():,} ({causes})")
        else:
            clauses.append("none failed the quality checks")
        counts = format_list(
            format_recording_counts(group, str(label) or "unlabelled")
            for label, group in usable.groupby("label")
        )
        subject = f"Of its {listed_count:,}{task} recordings"
        yield f"{subject}, {format_list(clauses)}, which left {counts}."


def _describe_corpus(settings: CorpusSettings) -> str:
    return _CORPUS_DESCRIPTIONS.get(settings.kind, "our own recordings") + _describe_selection(
        settings
    )


def _describe_selection(settings: CorpusSettings) -> str:
    selection, criteria = settings.selection, []
    if selection.min_age is not None:
        criteria.append(f"aged at least {selection.min_age:g}")
    if selection.max_age is not None:
        criteria.append(f"aged at most {selection.max_age:g}")
    if selection.visits == "first":
        criteria.append("first visits only")
    if selection.diagnoses:
        criteria.append(f"patients with {' or '.join(selection.diagnoses)}")
    if selection.exclude_diagnoses:
        criteria.append(f"no patients with {' or '.join(selection.exclude_diagnoses)}")
    if settings.exclude:
        criteria.append(f"excluded speaker or recording IDs: {len(settings.exclude):,}")
    return f" ({'; '.join(criteria)})" if criteria else ""


def describe_audio(config: Config, cohorts: pd.DataFrame) -> str:
    """Return the preprocessing of `config`, and the bandwidth of each dataset in `cohorts`."""
    usable = cohorts[cohorts.reason == ""]
    limits = [
        f"{rate / 2000:g} kHz for {get_display_name(name)}"
        for name, rate in usable[["dataset", "band_rate"]].drop_duplicates().to_numpy()
    ]
    steps = _PREPROCESSING_STEPS[config.preprocessing]
    bandwidths = format_list(limits)
    return f"Audio was {steps}. It was resampled to 16 kHz, with a bandwidth of {bandwidths}."
