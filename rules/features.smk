# Features. The rows of earlier runs are cached, so only new audio is extracted.
# The wildcard `variant` is empty, or `.augmented` for the recordings' simulated copies.

EXTRACTION_PARAMS = {
    "task": get_task,
    "options": lambda w: jobs.get_extractor_options(w.feature_set),
    # The number of copies is the largest among the selected systems.
    "augmentation": rerun_only(get_augmentation),
    "simulation": lambda w: (value := get_augmentation(w)) and (value.seed, value.excerpt_seconds),
    # The copies follow from the recordings' features and a model's own `augmentation`.
    "hash_parts": lambda w, _: {} if w.get("variant") else None,
    "user_extractor": create_hash_param(lambda w: jobs.hash_user_extractor(w.feature_set)),
    "cache_directory": rerun_only(settings.cache_directory),
    "code": lambda w: jobs.get_extraction_code(w.feature_set),
    "is_data": True,
}
EXTRACTION_RESOURCES = get_resources(
    lambda plan, w: estimates.estimate_audio_job(
        plan, get_task(w), w.feature_set, int(w.get("shard_count", 1))
    )
) | {"gpu": lambda w: int(jobs.get_extractor_options(w.feature_set).device == "cuda")}


rule extract_shard:
    """Fill the cache for one part of a large corpus, so that several nodes can share the work."""
    input:
        inspected=rules.inspect_audio.output.inspected,
    output:
        done=touch(
            "results/shards/{dataset}/{audio_type}/{feature_set}{variant}.{shard}of{shard_count}"
        ),
    log:
        "results/logs/extract_shard/{dataset}/{audio_type}/{feature_set}{variant}.{shard}of{shard_count}.log",
    conda:
        ENVIRONMENT
    threads: get_extraction_threads
    resources:
        **EXTRACTION_RESOURCES,
    params:
        **track(shard=lambda w: Shard(int(w.shard), int(w.shard_count)), **EXTRACTION_PARAMS),
        companions=get_companions,
    script:
        "../workflow_scripts/extract_shard.py"


rule extract_features:
    input:
        inspected=rules.inspect_audio.output.inspected,
        shards=lambda w: [
            rules.extract_shard.output.done.format(
                shard=shard.number, shard_count=shard.total, **w
            )
            for shard in jobs.get_shards(get_task(w))
        ],
    output:
        features=layout.FEATURES,
    log:
        "results/logs/extract_features/{dataset}/{audio_type}/{feature_set}{variant}.log",
    conda:
        ENVIRONMENT
    threads: get_extraction_threads
    resources:
        **EXTRACTION_RESOURCES,
    params:
        **track(**EXTRACTION_PARAMS),
        companions=get_companions,
    script:
        "../workflow_scripts/extract_features.py"


rule extract_shared_band:
    """Features at the bandwidth that a dataset shares with a partner, for `cross_corpus`."""
    input:
        inspected=rules.inspect_audio.output.inspected,
        partner_inspected=layout.INSPECTED_AUDIO.replace("{dataset}", "{partner}"),
        features=rules.extract_features.output.features,
    output:
        features=layout.SHARED_BAND_FEATURES,
    log:
        "results/logs/extract_shared_band/{dataset}/{audio_type}/{partner}/{feature_set}{variant}.log",
    conda:
        ENVIRONMENT
    threads: get_extraction_threads
    resources:
        **EXTRACTION_RESOURCES,
    params:
        **track(**EXTRACTION_PARAMS),
        companions=get_companions,
    script:
        "../workflow_scripts/extract_shared_band.py"
