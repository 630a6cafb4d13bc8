"""DAG planning and the lifecycle of a run."""
