"""The interface of every registered study. tests/workflow/test_full_run.py checks its outputs."""

import pytest

from avdd.experiment.config import settings
from avdd.experiment.config.registry import STUDIES
from avdd.experiment.studies.base import Study


@pytest.mark.parametrize("name", STUDIES)
def test_study_implements_the_protocol(name):
    study = STUDIES[name].load()
    assert isinstance(study, Study)
    assert ": " in study.TITLE
    assert issubclass(getattr(settings, STUDIES[name].settings), settings.Settings)
