# Training. One job serves every balancing of a system, from one Gram matrix.

FOLD_SCORES = "results/scores/{dataset}/{audio_type}/{gender}/{system}/fold{fold}"
TRAINING_PARAMS = {
    "key": get_experiment,
    "user_estimators": lambda w: hash_user_estimators(settings, [w.system]),
    "code": lambda _: jobs.training_code,
}
TRAINING_RESOURCES = get_resources(
    lambda plan, w: estimates.estimate_training_job(plan, get_experiment(w))
)


rule train_fold:
    input:
        unpack(get_training_data),
    output:
        models=[get_model_pattern(name, "fold{fold}") for name in jobs.fold_model_balancings],
        predictions=f"{FOLD_SCORES}.parquet",
        metrics=f"{FOLD_SCORES}.csv",
    log:
        "results/logs/train_fold/{dataset}/{audio_type}/{gender}/{system}/fold{fold}.log",
    resources:
        **TRAINING_RESOURCES,
    params:
        **track(
            split=lambda w: jobs.splits[w.fold],
            settings=lambda w: jobs.select_settings(stage_settings.TrainingSettings, [w.system]),
            **TRAINING_PARAMS,
        ),
    run:
        from avdd.experiment.training.jobs import write_fold

        write_fold(
            create_loader(input),
            params.key,
            wildcards.system,
            params.split,
            params.settings,
            **output,
        )


rule gather_fold:
    """One fold's rows of tables/folds.csv. The models are inputs, so that none can be missing."""
    input:
        metrics=expand(rules.train_fold.output.metrics, system=settings.systems, allow_missing=True),
        models=lambda w: jobs.get_models([get_experiment(w)], [f"fold{w.fold}"]),
    output:
        metrics="results/folds/{dataset}/{audio_type}/{gender}/fold{fold}.csv",
    log:
        "results/logs/gather_fold/{dataset}/{audio_type}/{gender}/fold{fold}.log",
    localrule: True
    params:
        **track(forces_inputs=True),
    run:
        from avdd.experiment.evaluation.aggregation import concatenate_csv

        concatenate_csv(input.metrics, output.metrics)


rule train_final:
    """The model for new recordings: trained on everyone, calibrated on the folds' test scores."""
    input:
        unpack(get_training_data),
        predictions=expand(
            rules.train_fold.output.predictions, fold=jobs.test_folds, allow_missing=True
        ),
    output:
        models=[get_model_pattern(name, "final") for name in settings.balancing],
    log:
        "results/logs/train_final/{dataset}/{audio_type}/{gender}/{system}.log",
    resources:
        **TRAINING_RESOURCES,
    params:
        **track(
            settings=lambda w: jobs.select_settings(stage_settings.FinalModelSettings, [w.system]),
            **TRAINING_PARAMS,
        ),
    run:
        from avdd.experiment.training.jobs import write_final_models

        write_final_models(
            create_loader(input),
            params.key,
            wildcards.system,
            params.settings,
            input.predictions,
            output.models,
        )
