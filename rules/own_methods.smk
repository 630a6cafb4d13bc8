# Results that the user computed elsewhere: tables of features, and other systems' predictions.


rule import_features:
    input:
        cohort=rules.select_cohort.output.cohort,
        table=get_feature_table,
    output:
        features=layout.FEATURES.replace("{variant}", ""),
    log:
        "results/logs/import_features/{dataset}/{audio_type}/{feature_set}.log",
    wildcard_constraints:
        feature_set=match_any(settings.table_feature_sets),
    localrule: True
    params:
        **track(
            is_data=True,
            # Its other attributes only decide whether the table is refused.
            origins=rerun_only(lambda w: get_plan().get_origins(get_task(w))),
            corpora=lambda w: get_plan().get_origins(get_task(w)).corpora,
            table=lambda w: get_file_signature(get_feature_table(w)),
        ),
    run:
        from avdd.experiment.datasets.jobs import write_imported_features

        write_imported_features(
            input.table,
            input.cohort,
            wildcards.feature_set,
            params.origins,
            output.features,
        )


rule train_audio_estimator:
    """What `train_fold` writes besides its models, from a user's classifier of signals."""
    input:
        unpack(get_training_data),
    output:
        predictions=f"{FOLD_SCORES}.parquet",
        metrics=f"{FOLD_SCORES}.csv",
    log:
        "results/logs/train_audio_estimator/{dataset}/{audio_type}/{gender}/{system}/fold{fold}.log",
    wildcard_constraints:
        system=match_any(settings.audio_systems),
    conda:
        ENVIRONMENT
    # One at a time: a network uses every core, or the GPU.
    threads: get_core_count()
    resources:
        **get_resources(lambda plan, w: estimates.estimate_network_job(plan, get_experiment(w))),
    params:
        **track(
            split=lambda w: jobs.splits[w.fold],
            settings=lambda w: jobs.select_settings(stage_settings.TrainingSettings, [w.system]),
            **TRAINING_PARAMS,
        ),
    script:
        "../workflow_scripts/train_audio_estimator.py"


rule import_predictions:
    """What `train_fold` writes besides its models, from the scores of an outside system."""
    input:
        unpack(lambda w: jobs.get_cohorts([get_experiment(w)])),
        table=lambda w: settings.get_system(w.system).predictions,
    output:
        predictions=f"{FOLD_SCORES}.parquet",
        metrics=f"{FOLD_SCORES}.csv",
    log:
        "results/logs/import_predictions/{dataset}/{audio_type}/{gender}/{system}/fold{fold}.log",
    wildcard_constraints:
        system=match_any(settings.outside_systems),
    localrule: True
    params:
        **track(
            key=get_experiment,
            split=lambda w: jobs.splits[w.fold],
            definition=lambda w: settings.get_system(w.system),
            table=lambda w: get_file_signature(settings.get_system(w.system).predictions),
        ),
    run:
        from avdd.experiment.training.jobs import write_outside_fold

        write_outside_fold(
            create_loader(input),
            params.key,
            wildcards.system,
            params.split,
            params.definition,
            **output,
        )
