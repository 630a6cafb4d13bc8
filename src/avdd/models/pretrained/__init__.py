"""The models that ship in this directory. docs/severity.md says how to rebuild them."""

from pathlib import Path

from avdd.core.errors import AvddError, format_suggestion
from avdd.core.io import PathLike

SEVERITY_MODEL = "pretrained:severity"
SCREENING_MODEL = "pretrained:screening"
SEVERITY_TARGETS = ("cape_v_severity", "cape_v_roughness", "cape_v_breathiness", "cape_v_strain")
_PATHS = {
    SEVERITY_MODEL: Path(__file__).with_name("severity.model"),
    SCREENING_MODEL: Path(__file__).with_name("screening.model"),
}


def resolve_model_path(model: PathLike) -> Path:
    """Return the file of `model`, which is a path or `pretrained:NAME`.

    Raises:
        AvddError: If no shipped model has that name.
    """
    name = str(model).lower()
    if not name.startswith("pretrained:"):
        return Path(model)
    if name not in _PATHS:
        raise AvddError(f"there is no model {model}. {format_suggestion(name, _PATHS)}")
    return _PATHS[name]
