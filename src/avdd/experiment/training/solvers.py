"""The choice between the exact solver and the one for large corpora."""

from avdd.core.limits import MAX_EXACT_FIT_ROWS
from avdd.experiment.training.gram import GramTrainer
from avdd.experiment.training.primal import PrimalTrainer


def select_trainer_class(row_count: int) -> type[GramTrainer | PrimalTrainer]:
    """Return the `Trainer` for `row_count` training rows."""
    return GramTrainer if row_count <= MAX_EXACT_FIT_ROWS else PrimalTrainer
