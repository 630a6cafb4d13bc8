# From a corpus on disk to its cohort: checked recordings, each in a fold.

PARTITION_DIGESTS = create_hash_param(lambda w: get_partition(w).folds_by_repeat)


checkpoint download:
    """Download the selected public corpora. No other target does."""
    output:
        touch("results/logs/download.done"),
    log:
        "results/logs/download.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        # Differs in every run, so that the archives are always checked.
        start_time=time.time(),
        corpora=settings.corpora_in_use,
    script:
        "../workflow_scripts/download.py"


rule fetch_published_list:
    output:
        f"{layout.PUBLISHED_LISTS}/{{name}}.json",
    log:
        "results/logs/fetch_published_list/{name}.log",
    localrule: True
    params:
        url=lambda w: f"{PUBLISHED_LISTS_URL}/{w.name}.json",
    run:
        from avdd.experiment.corpora.download import download_published_list

        invocation.call_job(log[0], download_published_list, params.url, output[0])


rule synthesize_voices:
    output:
        audio=directory(layout.SYNTHETIC_AUDIO),
    log:
        "results/logs/synthesize_voices/{dataset}.log",
    conda:
        ENVIRONMENT
    resources:
        **get_resources(lambda plan, _: estimates.estimate_table_job(plan)),
    params:
        **track(is_data=True, corpus=lambda w: settings.corpora[w.dataset]),
    script:
        "../workflow_scripts/synthesize_voices.py"


rule list_audio:
    """List the audio without its metadata, so that a new label or speaker extracts nothing."""
    output:
        listing="results/audio/{dataset}/{audio_type}/listing.parquet",
    log:
        "results/logs/list_audio/{dataset}/{audio_type}.log",
    localrule: True
    params:
        **track(
            is_data=True,
            listing=create_hash_param(get_listing),
            source_columns=create_hash_param(
                lambda w: jobs.get_source_columns(w.dataset, w.audio_type, AUDIO_COLUMNS)
            ),
        ),
    run:
        from avdd.core.io import write_parquet

        write_parquet(get_listing(wildcards), output.listing)


rule inspect_audio:
    """Decode each recording once: its duration, level and bandwidth, or why it is unusable."""
    input:
        listing=rules.list_audio.output.listing,
        synthetic=lambda w: get_plan().corpora[get_task(w).dataset].synthetic_directories,
    output:
        inspected=layout.INSPECTED_AUDIO,
    log:
        "results/logs/inspect_audio/{dataset}/{audio_type}.log",
    conda:
        ENVIRONMENT
    threads: lambda _: get_core_share()
    resources:
        **get_resources(lambda plan, w: estimates.estimate_audio_job(plan, get_task(w))),
    params:
        **track(is_data=True, task=get_task, cache_directory=rerun_only(settings.cache_directory)),
    script:
        "../workflow_scripts/inspect_audio.py"


rule copy_partition:
    """Extend the file in partitions/, which is the user's and so is no rule's output."""
    output:
        partition="results/partitions/{dataset}.csv",
    log:
        "results/logs/copy_partition/{dataset}.log",
    localrule: True
    params:
        **track(
            is_data=True,
            partition=PARTITION_DIGESTS,
            stored_files=rerun_only(create_hash_param(lambda w: get_partition(w).files)),
        ),
    run:
        from avdd.experiment.datasets.partitions import save_partitions

        save_partitions(get_partition(wildcards), output.partition)


rule select_cohort:
    input:
        inspected=rules.inspect_audio.output.inspected,
        # No cohort uses folds that are not yet stored.
        partition=rules.copy_partition.output.partition,
        lists=lambda w: jobs.get_published_lists(get_task(w)),
    output:
        cohort=layout.COHORT,
    log:
        "results/logs/select_cohort/{dataset}/{audio_type}.log",
    localrule: True
    params:
        **track(
            is_data=True,
            hash_parts=lambda _, path: hash_cohort_columns(path),
            recordings=create_hash_param(lambda w: get_columns(get_recordings(w))),
            source_columns=create_hash_param(
                lambda w: jobs.get_source_columns(w.dataset, w.audio_type)
            ),
            partition=PARTITION_DIGESTS,
            partition_kind=settings.partition,
            max_excluded=rerun_only(settings.max_excluded),
        ),
    run:
        from avdd.experiment.datasets.jobs import write_cohort

        write_cohort(
            get_recordings(wildcards),
            get_partition(wildcards),
            input.inspected,
            input.lists,
            params.max_excluded,
            output.cohort,
        )
