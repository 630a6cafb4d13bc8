"""Draw web-patient.png and web-visit.png from `avdd serve --demo`. It needs Chromium."""

import io
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

DOCS = Path(__file__).parent
sys.path.append(str(DOCS.parent / "tests"))
from web_support import Browser, Server, encode_audio, synthesize_recording  # noqa: E402


def capture_screen(browser: Browser) -> Image.Image:
    """Return the browser's viewport with a border."""
    image = Image.open(io.BytesIO(browser.driver.get_screenshot_as_png())).convert("RGB")
    return ImageOps.expand(image, 1, "#b8c0c8")


def save_images(images: list[Image.Image], name: str, gap: int = 16) -> None:
    """Save `images` side by side, with a small palette."""
    width, height = images[0].size
    sheet = Image.new("RGB", (len(images) * (width + gap) - gap, height), "white")
    for index, image in enumerate(images):
        sheet.paste(image, (index * (width + gap), 0))
    sheet.quantize(128, Image.Quantize.FASTOCTREE).save(DOCS / name, optimize=True)


def draw_visit(browser: Browser, url: str) -> None:
    """Draw the latest visit of the patient who relapses."""
    browser.set_size((1200, 860))
    browser.open(f"{url}/visits/3/")
    browser.find("[value=review]")
    save_images([capture_screen(browser)], "web-visit.png")


def draw_recorder(browser: Browser, url: str) -> None:
    """Draw three of the patient's screens."""
    browser.set_size((360, 600))
    browser.open(f"{url}/patients/4/invite/")
    browser.click("[value=clinic]")
    browser.find("#consent")
    images = [capture_screen(browser)]
    browser.give_consent()
    browser.record("silence", synthesize_recording("silence"))
    browser.find("[data-step=vowel_a_1]")
    browser.set_microphone(synthesize_recording("vowel_a"))
    browser.click("[data-action=start]")
    browser.find("[data-action=stop]")
    time.sleep(1.5)
    images.append(capture_screen(browser))
    browser.find("[data-step=vowel_a_2]")
    browser.record("vowel_a_2", encode_audio(np.zeros(16_000), 16_000))
    browser.find("[role=alert] p")
    save_images([*images, capture_screen(browser)], "web-patient.png")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as directory,
        Server(Path(directory), arguments=["--demo"]) as server,
        Browser(Path(directory)) as browser,
    ):
        password = re.findall(r"password (\w+)", server.log_path.read_text())[0]
        browser.log_in(server.url, "demo", password)
        draw_recorder(browser, server.url)
        draw_visit(browser, server.url)
