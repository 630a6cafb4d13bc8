# Results that the user computed elsewhere: tables of features, and other systems' predictions.


rule import_features:
    input:
        inspected=rules.inspect_audio.output.inspected,
        table=lambda w: settings.feature_sets[w.feature_set].table,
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
            origins=lambda w: get_plan().corpora[w.dataset].origins,
            table=lambda w: get_file_signature(settings.feature_sets[w.feature_set].table),
        ),
    run:
        from avdd.experiment.datasets.jobs import write_imported_features

        write_imported_features(
            input.table,
            input.inspected,
            wildcards.feature_set,
            wildcards.dataset,
            params.origins,
            output.features,
        )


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
