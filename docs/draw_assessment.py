"""Draw the README's picture from three synthetic sessions: python docs/draw_assessment.py.

It needs the `dev` and `clinical` extras, and chromedriver.
"""

import io
import os
import shutil
import sys
import tempfile
from pathlib import Path

import soundfile
from PIL import Image
from selenium import webdriver

import avdd

DOCS_DIRECTORY = Path(__file__).absolute().parent
sys.path.append(str(DOCS_DIRECTORY.parent / "tests"))
from clinical_support import synthesize_session  # noqa: E402

_SEVERITIES = {"2026-01-12": 5.8, "2026-02-23": 4.5, "2026-04-06": 2.5}
_WIDTH, _HEIGHT = 1000, 960
# The page's opening is shown beside its charts and the latest spectrogram.
_SECOND_VIEW_SCRIPT = """
const headings = [...document.querySelectorAll('h2')];
const findHeading = text => headings.find(heading => heading.textContent == text);
document.querySelector('.scroll').remove();
findHeading('All visits').remove();
document.querySelectorAll('.trends figure:nth-child(n+7)').forEach(figure => figure.remove());
document.querySelectorAll('.recording ~ .recording').forEach(section => section.style.opacity = 0);
findHeading('Change over time').scrollIntoView();
"""


def write_page(directory: Path) -> Path:
    """Assess the synthetic sessions in `directory`, and return the path of the page."""
    scores = (29, 21, 9)
    lines = ["path,speaker,date,sex,VHI-10"]
    for seed, (date, severity) in enumerate(_SEVERITIES.items()):
        session, _ = synthesize_session(["a", "i", "phrase"], severity, seed, vowel_seconds=3.4)
        soundfile.write(directory / f"visit{seed + 1}.wav", session, 16_000)
        lines.append(f"visit{seed + 1}.wav,synthetic voice,{date},female,{scores[seed]}")
    (directory / "visits.csv").write_text("\n".join(lines))
    avdd.assess(directory / "visits.csv", directory)
    return directory / "synthetic voice.html"


def capture_views(page: Path) -> Image.Image:
    """Return two screenshots of `page`, side by side."""
    options = webdriver.ChromeOptions()
    options.add_argument("--headless=new")
    options.add_argument("--hide-scrollbars")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    picture = Image.new("RGB", (2 * _WIDTH, _HEIGHT))
    with webdriver.Chrome(
        options, webdriver.ChromeService(shutil.which("chromedriver"))
    ) as browser:
        screen = {"width": _WIDTH, "height": _HEIGHT, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        browser.get(page.as_uri())
        picture.paste(Image.open(io.BytesIO(browser.get_screenshot_as_png())), (0, 0))
        browser.execute_script(_SECOND_VIEW_SCRIPT)
        picture.paste(Image.open(io.BytesIO(browser.get_screenshot_as_png())), (_WIDTH, 0))
    return picture


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        capture_views(write_page(Path(name))).save(DOCS_DIRECTORY / "assessment.png", optimize=True)
