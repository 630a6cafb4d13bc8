"""The inputs and parameters of the regression's jobs, derived from the plan on demand."""

from collections.abc import Callable
from dataclasses import dataclass

from avdd.core.errors import AvddError, exit_on_user_error
from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.config.loading import Config
from avdd.experiment.planning.plan import Plan
from avdd.experiment.planning.regression_plan import RegressionKey, get_regression_systems
from avdd.models.pretrained import SEVERITY_TARGETS

_SEVERITY_EXPERIMENT = ExperimentKey("pvqd", "phrase", "both")
_SEVERITY_SYSTEM = "encoder_only"


@dataclass(frozen=True)
class RegressionJobs:
    """Input functions for rules/regression.smk."""

    config: Config
    get_plan: Callable[[], Plan]

    def get_key(self, experiment: ExperimentKey, target: str) -> ExperimentKey:
        """Return `experiment`, after checking that the plan has its regression of `target`."""
        if RegressionKey(experiment, target) not in self.get_plan().regressions:
            with exit_on_user_error():
                raise AvddError(
                    f"the regression of {target} on {' '.join(experiment)} is not in this run. "
                    "`avdd check` says what is skipped."
                )
        return experiment

    def expand(self, pattern: str) -> list[str]:
        """Return `pattern` for every regression and system."""
        if not self.config.targets:
            with exit_on_user_error():
                raise AvddError("config: regression needs `targets`, such as [cape_v_severity].")
        return [
            pattern.format(**key.experiment._asdict(), system=system, target=key.target)
            for key in self.get_plan().regressions
            for system in get_regression_systems(self.config)
        ]

    def expand_severity(self, pattern: str) -> list[str]:
        """Return `pattern` for each target of `pretrained:severity`."""
        if not {*SEVERITY_TARGETS} <= {*self.config.targets}:
            with exit_on_user_error():
                raise AvddError(
                    "`pretrained` needs its settings: add --configfile docs/severity.yaml"
                )
        return [
            pattern.format(**_SEVERITY_EXPERIMENT._asdict(), system=_SEVERITY_SYSTEM, target=target)
            for target in SEVERITY_TARGETS
        ]
