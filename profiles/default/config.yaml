# Snakemake reads this by itself, on one machine and under any other profile.

# The many short jobs share this process, and its imports and features.
force-use-threads: true
scheduler: greedy
# After a crash, running again is all it takes. avdd holds a lock that dies with the run.
rerun-incomplete: true
nolock: true
