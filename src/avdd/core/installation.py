"""The message for a command or model that needs more than the avdd-clinic distribution."""

from importlib.util import find_spec

from avdd.core.errors import AvddError


def require_full_package(subject: str, module: str) -> None:
    """Raise AvddError unless `module`, which `subject` needs, is installed."""
    if not find_spec(module):
        raise AvddError(
            f"{subject} needs the full package, and {module} is not installed. In avdd's "
            "directory, run: pip uninstall avdd-clinic && pip install ."
        )
