import base64
import os
import re
import shutil

import pytest
from support import run_command


@pytest.fixture
def browser():
    webdriver = pytest.importorskip("selenium.webdriver", reason="selenium is not installed")
    if not shutil.which("chromedriver"):
        pytest.skip("chromedriver is not installed")
    options = webdriver.ChromeOptions()
    for flag in ("--headless=new", "--disable-background-networking"):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # as root, Chromium starts no other way
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def test_three_visits_render_offline_on_a_laptop_a_phone_and_paper(three_visits, browser, tmp_path):
    (page,) = three_visits.glob("*.html")
    for width in (1280, 360):
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        browser.get_log("performance")
        browser.get(page.as_uri())
        assert browser.execute_script("return document.documentElement.scrollWidth") <= width
        image_widths = browser.execute_script(
            "return [...document.images].map(i => i.naturalWidth)"
        )
        assert len(image_widths) == 3
        assert all(image_widths)
        events = " ".join(entry["message"] for entry in browser.get_log("performance"))
        assert page.name in events or page.as_uri() in events
        assert not re.search(r'"url":"(https?|wss?|ftp):', events)
        assert not browser.get_log("browser")
    assert "Ann <script>alert(1)</script>" in browser.find_element("tag name", "h1").text
    assert len(browser.find_elements("css selector", ".segment")) == 6
    charts = browser.find_elements("css selector", ".trends figure")
    assert {len(chart.find_elements("tag name", "circle")) for chart in charts} == {3}

    if shutil.which("pdftotext"):
        (tmp_path / "page.pdf").write_bytes(base64.b64decode(browser.print_page()))
        text = run_command(["pdftotext", tmp_path / "page.pdf", "-"])
        assert text.count("\f") <= 4
        assert all(phrase in text for phrase in ("Improved", "Within error", "Murton", "English"))
