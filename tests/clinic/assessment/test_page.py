import base64
import re
import shutil

import pytest
from browser_support import start_browser
from clinical_support import create_visit, encode_wav, synthesize_session
from support import run_command

from avdd.clinic.assessment.assessor import Assessor
from avdd.clinic.assessment.page import render_page, render_sections, render_summary
from avdd.clinic.assessment.results import RecordingRequest, Visit

SPEAKER = 'Ann "</style><script>alert(1)</script>'


@pytest.fixture(scope="module")
def browser():
    with start_browser() as driver:
        yield driver


@pytest.fixture(scope="module")
def visits():
    """A hoarse voice that recovers, and then stays the same."""
    pytest.importorskip("parselmouth")
    assessor = Assessor(severity=False, playback=True)
    hoarse, clear = (
        assessor.assess_visit([RecordingRequest(encode_wav(session))])
        for session, _ in (synthesize_session(["a", "phrase"], severity) for severity in (4, 0))
    )
    return [
        Visit(result, f"2026-03-{day}", annotations={"VHI-10": str(40 - day), "Notes": "<b>"})
        for day, result in ((10, hoarse), (20, clear), (30, clear))
    ]


def print_sheets(browser, path):
    path.with_suffix(".pdf").write_bytes(base64.b64decode(browser.print_page()))
    return run_command(["pdftotext", path.with_suffix(".pdf"), "-"]).split("\f")[:-1]


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_renders_offline(visits, browser, tmp_path, width):
    (page := tmp_path / "page.html").write_text(render_page(SPEAKER, visits))
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.get_log("performance")
    browser.get(page.as_uri())
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    assert (
        browser.execute_script("return [...document.images].map(i => i.naturalWidth > 0)")
        == [True] * 3
    )
    events = " ".join(entry["message"] for entry in browser.get_log("performance"))
    assert page.as_uri() in events
    assert not re.search(r'"url":"(https?|wss?|ftp):', events)
    assert not browser.get_log("browser")
    assert SPEAKER in browser.find_element("tag name", "h1").text
    assert len(browser.find_elements("css selector", ".segment")) == 6
    duration = browser.execute_async_script(
        "const audio = document.querySelector('audio');"
        "audio.onloadedmetadata = () => arguments[0](audio.duration); audio.preload = 'auto';"
    )
    start, end = visits[-1].result.tasks[0].segment
    assert duration == pytest.approx(end - start, abs=0.2)


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not installed")
@pytest.mark.parametrize(("render", "sheet_counts"), [(render_summary, [1]), (render_page, [3, 4])])
def test_every_printed_sheet_names_the_patient(visits, browser, tmp_path, render, sheet_counts):
    (page := tmp_path / "page.html").write_text(render(SPEAKER, visits))
    browser.get(page.as_uri())
    sheets = print_sheets(browser, page)
    assert len(sheets) in sheet_counts
    assert all(SPEAKER in sheet for sheet in sheets)
    assert all(text in sheets[0] for text in ("Improved", "Within error", "VHI-10", "Made by"))


def test_sections_need_no_inline_style(visits):
    html = render_sections(visits)
    assert "style" not in html
    assert "&lt;b&gt;" in html
    assert html.count('class="own"') == 2


def test_an_unusable_latest_visit_leads_the_page():
    html = render_sections([create_visit(phrase={"severity": 4}), create_visit(phrase={})])
    assert html.index("The latest visit could not be measured") < html.index("Overall severity")
    assert "Estimated CAPE-V" not in html
