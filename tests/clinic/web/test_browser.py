"""The pages in Chromium, against a real server."""

import io
import shutil

import numpy as np
import pytest
import soundfile
from web_support import (
    AXE_PATH,
    LAPTOP_SIZE,
    PASSWORD,
    PHONE_SIZE,
    STEPS,
    Browser,
    ClinicianClient,
    PatientClient,
    Server,
    encode_audio,
    synthesize_recording,
    wait_until,
)

from avdd.clinic.assessment.assessor import Assessor
from avdd.clinic.assessment.results import RecordingRequest, VisitResult

webdriver = pytest.importorskip("selenium.webdriver")
pytestmark = [
    pytest.mark.skipif(not shutil.which("chromedriver"), reason="chromedriver is not installed"),
    pytest.mark.skipif(not AXE_PATH.exists(), reason="`npm ci` has not run in tests/clinic/web"),
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture(scope="module")
def clinician(server, chromium):
    """A second session of the administrator whom the browser creates with the printed link."""
    chromium.open(server.get_setup_link())
    chromium.fill(clinic_name="Clinic", contact="555 0100", full_name="Admin", username="admin")
    chromium.fill(password=PASSWORD, confirmation=PASSWORD)
    chromium.click("button.primary")
    chromium.find("nav[aria-label=Main]")
    clinician = ClinicianClient(server.url)
    clinician.submit("/login/", username="admin", password=PASSWORD)
    return clinician


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    chromium.set_size(PHONE_SIZE)
    yield chromium
    # A failed request is logged with the source "network", and some tests cause those.
    assert [
        entry for entry in chromium.driver.get_log("browser") if entry["source"] != "network"
    ] == []


@pytest.fixture
def link(clinician):
    return clinician.create_link(clinician.add_patient())


def upload_steps(link, count):
    patient = PatientClient(link)
    patient.give_consent()
    for step, audio_type in list(STEPS.items())[:count]:
        assert patient.upload(step, synthesize_recording(audio_type)).json()["is_accepted"]
    return patient


def check_page(browser):
    assert browser.find_accessibility_faults() == []
    assert browser.driver.execute_script("return document.body.scrollWidth <= innerWidth")


def read_latest_result(server):
    server.wait_for_analyses()
    statement = "SELECT result FROM web_visit WHERE status = 'analyzed' ORDER BY id DESC"
    return VisitResult.from_json(server.query(statement)[0][0])


def test_invitation_becomes_reviewed_visit(server, clinician, browser):
    browser.open(f"{server.url}/patients/new/")
    browser.fill(name="Browser patient")
    check_page(browser)
    browser.click("main button.primary")
    browser.click("a[href$='/invite/']")
    browser.click("[value=link]")
    browser.open(browser.find("#link").get_attribute("value"))
    browser.find("#consent")
    check_page(browser)
    browser.give_consent()
    for step, audio_type in STEPS.items():
        browser.record(step, synthesize_recording(audio_type))
    browser.find("#rating")
    check_page(browser)
    browser.finish()
    assert "555 0100" in browser.get_text()

    result = read_latest_result(server)
    request = RecordingRequest(synthesize_recording("vowel_a"), "vowel_a")
    expected = Assessor(severity=False).assess_visit([request]).get_value("vowel_a", "cpps_db")
    assert result.get_value("vowel_a", "cpps_db") == pytest.approx(expected, abs=0.1)

    browser.open(server.url)
    check_page(browser)
    browser.click("a[href^='/visits/']")
    handle = browser.find("[data-edge=end]")
    check_page(browser)
    browser.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", handle)
    webdriver.ActionChains(browser.driver).drag_and_drop_by_offset(handle, -60, 0).perform()
    end = float(browser.find("[name$=end0]").get_attribute("value"))
    assert end < result.get_tasks("vowel_a")[0].segment.end - 0.5
    browser.click("[value=measure]")
    browser.find(".notice.success, [name$=is_automatic]")
    assert read_latest_result(server).get_tasks("vowel_a")[0].segment.end == end

    browser.find("[value=review]")
    browser.set_size(LAPTOP_SIZE)
    browser.click(".bounds button")
    wait_until(lambda: browser.find("audio").get_property("currentTime") > end - 1.5)
    browser.fill(notes="Reviewed in a browser")
    browser.click("[value=review]")
    assert "Nothing is waiting" in browser.find(".empty").text
    patient_id, *_ = server.query("SELECT patient_id FROM web_visit WHERE reviewed_at NOT NULL")[0]
    for path in (f"/patients/{patient_id}/", f"/patients/{patient_id}/summary/"):
        browser.open(server.url + path)
        check_page(browser)


def test_denied_microphone_explains_remedy(browser, link):
    browser.open(link.replace("/en/", "/es/"), microphone="denied")
    browser.give_consent()
    browser.click("[data-action=start]")
    assert "El micrófono está bloqueado" in browser.find("[role=alert] p").text
    assert browser.find("[data-action=copy_link]").text == "Copiar el enlace"
    check_page(browser)


def test_silence_can_be_sent_after_three_attempts(browser, link):
    patient, zeros = upload_steps(link, 1), encode_audio(np.zeros(16_000), 16_000)
    patient.upload("vowel_a_1", zeros)
    browser.open(link)
    browser.record("vowel_a_1", zeros)
    assert "We heard nothing" in browser.find("[role=alert] p").text
    assert "Send it anyway" not in browser.get_text()
    browser.record("vowel_a_1", zeros, "again")
    browser.click("[data-action=override]")
    assert browser.find("[data-step=vowel_a_2] h1").text == "Say “aaah” (2 of 3)"


def test_reload_during_recording_resumes(browser, link):
    upload_steps(link, 2)
    browser.open(link)
    browser.click("[data-step=vowel_a_2] [data-action=start]")
    browser.find(".is-recording")
    browser.driver.refresh()
    assert browser.find("[data-step=vowel_a_2] [data-action=start]").text == "Start recording"


def test_dropped_upload_is_sent_again_once(server, browser, link):
    """Every request reaches the server, and its reply is dropped until the button is pressed."""
    upload_steps(link, 0)
    browser.open(link)
    browser.click("#preparation button")
    browser.driver.execute_script(
        "window.realFetch = fetch;"
        "window.fetch = (...values) => realFetch(...values).then(() => Promise.reject())"
    )
    recording_count = len(server.query("SELECT id FROM web_recording"))
    browser.record("silence", synthesize_recording("silence"))
    assert "That was not sent" in browser.find("[role=alert] p").text
    browser.driver.execute_script("window.fetch = realFetch")
    browser.click("[data-action=resend]")
    browser.find("[data-step=vowel_a_1]")
    assert len(server.query("SELECT id FROM web_recording")) == recording_count + 1


def test_worklet_records_where_media_recorder_is_lossy(server, browser, link):
    upload_steps(link, 1)
    browser.open(link)
    browser.driver.execute_script("MediaRecorder.isTypeSupported = () => false")
    content = synthesize_recording("vowel_a")
    browser.record("vowel_a_1", content)
    browser.find("[data-step=vowel_a_2], [role=alert] p")
    path, capture = server.query("SELECT path, capture FROM web_recording ORDER BY id DESC")[0]
    samples, _ = soundfile.read(server.data_directory / "recordings" / path)
    assert "worklet" in capture
    expected_peak = np.abs(soundfile.read(io.BytesIO(content))[0]).max()
    assert np.abs(samples).max() == pytest.approx(expected_peak, rel=0.1)


def test_link_finished_by_keyboard_is_then_used(browser, link):
    upload_steps(link, len(STEPS))
    browser.open(link)
    browser.find("#rating")
    keys = webdriver.Keys
    actions = webdriver.ActionChains(browser.driver)
    actions.send_keys(keys.TAB, keys.ARROW_RIGHT, keys.TAB, keys.ENTER).perform()
    assert browser.find("#done h1") == browser.driver.switch_to.active_element
    browser.open(link)
    assert "This link has been used" in browser.find("#failure-message").text
