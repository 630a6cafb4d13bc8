from pathlib import Path

import pytest
from clinical_support import create_visit

from avdd.clinic.assessment import runner


@pytest.fixture
def measured_paths(monkeypatch, working_directory):
    """Replace the analysis: each file holds its CPPS as text. Lists the files that were read."""
    pytest.importorskip("parselmouth")
    paths = []

    def assess_visits(assessor, visits):
        for requests in visits:
            result = create_visit().result
            result.files = []
            for request in requests:
                paths.append(request.name)
                source = Path(request.source)
                values = {"cpps_db": float(source.read_text())} if source.exists() else {}
                result.files += create_visit(vowel=values).result.files
                result.files[-1].name, result.files[-1].spectrogram = request.name, b"image"
            yield result

    monkeypatch.setattr(runner, "assess_visits", assess_visits)
    return paths
