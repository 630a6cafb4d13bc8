import pytest
from clinical_support import synthesize_session
from support import write_audio

import avdd

SPEAKER = "=Ann <script>alert(1)</script>"


@pytest.fixture(scope="session")
def three_visits(tmp_path_factory):
    """The output directory of one speaker who improves and then stays the same."""
    pytest.importorskip("parselmouth")
    root = tmp_path_factory.mktemp("visits")
    lines = ["path,speaker,date"]
    for day, severity in ((20, 0), (1, 4), (10, 0)):
        write_audio(root / f"{day}.wav", synthesize_session(severity=severity, seed=day)[0])
        lines.append(f"{day}.wav,{SPEAKER},2026-03-{day:02}")
    (root / "visits.csv").write_text("\n".join(lines))
    avdd.assess(root / "visits.csv", root / "output", severity=False)
    return root / "output"
