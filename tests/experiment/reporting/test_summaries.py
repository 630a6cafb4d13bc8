import numpy as np
from support import create_demographics

from avdd.experiment.reporting.summaries import summarize_corpora


def test_missing_ages_are_counted(rng):
    rows = create_demographics(rng, 4).assign(age=[30, 50, np.nan, np.nan])
    rows = rows.assign(label="healthy", gender="male", dataset="x", kind="table", reason="")
    rows = rows.assign(audio_type="phrase", duration=1.0, rate=16000, band_rate=16000)
    assert summarize_corpora(rows)["Median age (range)"].tolist() == ["40 (30 to 50); 2 missing"]
