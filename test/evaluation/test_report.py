"""The report, as a real browser shows it."""

import base64
import os
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from support.blob_model import write_blob_bundle
from support.labelled_blobs import (
    FRAMES,
    blob_frame,
    perfect_results,
    posed_sets,
    write_dataset,
    write_json,
)

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.datasets.store import Labels
from uav_domain_experts.evaluation.report import write_mission_report
from uav_domain_experts.evaluation.runs import Outcome
from uav_domain_experts.sources.simulator import Mission

HOSTILE = '<img src=x onerror="alert(1)">$\\x$&amp;'
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage"
)


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, path, width=1200):
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.driver.get(path.as_uri())

    def each(self, selector, expression="e.innerText"):
        script = f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})"
        return self.driver.execute_script(script, selector)

    def image(self, selector):
        return base64.b64decode(self.each(selector, "e.src")[0].partition(",")[2])

    def chart_text(self, alt):
        return set(ElementTree.fromstring(self.image(f"img[alt^='{alt}']")).itertext())

    def assert_sound(self):
        """Every picture is decoded, nothing was fetched or refused, and nothing sticks out."""
        assert all(self.each("img", "e.naturalWidth > 0 && e.src.startsWith('data:')"))
        assert self.driver.execute_script("return performance.getEntriesByType('resource')") == []
        assert self.driver.get_log("browser") == []
        assert self.each("html", "e.scrollWidth <= e.clientWidth") == [True]
        assert self.each("script") == []


@pytest.fixture(scope="module")
def page():
    webdriver = pytest.importorskip("selenium.webdriver")
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not (browser and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    for flag in [*FLAGS.split(), *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(flag)
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with webdriver.Chrome(options, service) as driver:
        yield Page(driver)


def test_the_report_shows_the_figures_offline_on_any_screen(
    page, command, dataset, blob_bundle, tmp_path
):
    axes = ("--by", "altitude=80", "--by", "pitch=30,60")
    assert (
        command("evaluate", dataset, "--model", blob_bundle, *axes, "--report", "r.html").code == 0
    )
    for width in (360, 1200):
        page.open(tmp_path / "r.html", width)
        page.assert_sound()
    tiles = dict(page.each(".tiles > div", "[e.children[0].innerText, e.children[1].innerText]"))
    assert (tiles["AP50"], tiles["Domain mean AP50"], tiles["Recall"]) == ("66.3", "75.2", "66.7 %")
    assert page.each(".ap50 tbody th") == ["from 80 m", "under 80 m"]
    assert page.each(".ap50 tbody td") == ["-", "50", "50", "-", "100", "100"]
    assert page.each(".objects tbody td") == ["-", "6", "6", "-", "3", "3"]
    assert len(set(page.each(".ap50 tbody td", "getComputedStyle(e).backgroundColor"))) == 3
    assert len(set(page.each(".heat", "e.getBoundingClientRect().top"))) == 1
    assert {"Altitude, m", "Distance to the middle of the view, m"} <= page.chart_text("AP and")
    assert {"under80m", "from80m", "Altitude, m", "Seconds"} <= page.chart_text("The expert")
    assert page.each(".mistakes h3") == ["The largest of 6 misses", "No false alarms"]
    assert page.each("#simulated") == []


def test_the_table_of_sets_and_the_pose_curves_are_shown(page, command, tmp_path):
    sets, models = posed_sets(tmp_path)
    assert command("evaluate", *sets, *models, "--report", "sets.html").code == 0
    page.open(tmp_path / "sets.html", width=420)
    page.assert_sound()
    assert page.each("#sets td") == ["50.5 (50.5)", "100.0 (100.0)", *["0.0 (0.0)"] * 2, "4", "1"]
    assert page.each(".attributes h2") == ["By pose and other attributes: posed, all frames"]
    assert {"pitch_deg", "yaw_deg", "keen", "blind"} <= page.chart_text("AP50 against the attr")
    rows = page.each(".attributes tbody tr", "[...e.children].map(cell => cell.textContent)")
    assert rows[:2] == [["-60", "2", "0.0", "0.0"], ["0", "2", "100.0", "0.0"]]
    assert page.each("#comparison + .attributes") == page.each(".attributes")


def test_the_headline_comes_first_and_unknown_telemetry_gets_no_panels(page, command, tmp_path):
    sets, models = posed_sets(tmp_path)
    assert command("evaluate", sets[0], *models[:2], "--report", "r.html").code == 0
    page.open(tmp_path / "r.html")
    assert page.each(".tiles, .attributes", "e.className") == ["tiles", "attributes"]
    drawn = page.chart_text("The expert")
    assert {"generalist", "Frame"} <= drawn
    assert not {"Altitude, m", "Pitch, °"} & drawn


def test_a_crop_frames_the_mistake(page, command, blob_bundle, tmp_path):
    record, image = blob_frame(0)
    elsewhere = replace(record, labels=Labels.of([300, 300, 320, 320], [0]))
    write_dataset(tmp_path / "set", [(elsewhere, image)])
    command("evaluate", "set", "--model", blob_bundle, "--report", "r.html")
    page.open(tmp_path / "r.html")
    crop = cv2.imdecode(np.frombuffer(page.image(".false-alarms img"), np.uint8), 0)
    rows, columns = np.nonzero(crop > 160)
    white = np.array([columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]) / len(crop)
    sides = "[e.offsetLeft, e.offsetTop, e.offsetWidth, e.offsetHeight]"
    (box,) = page.each(".false-alarms span", f"{sides}.map(x => x / e.parentNode.offsetWidth)")
    assert box == pytest.approx(white, abs=0.015)


def test_html_in_any_name_appears_as_text(page, command, tmp_path):
    frames = [(replace(r, name=HOSTILE), image) for r, image in map(blob_frame, range(FRAMES))]
    dataset = write_dataset(tmp_path / f"{HOSTILE} set", frames, (HOSTILE, "car"))
    model = write_blob_bundle(tmp_path / "b", name=f"{HOSTILE} model", class_names=(HOSTILE, "<b>"))
    results = write_json(tmp_path / f"{HOSTILE}.json", perfect_results())
    done = command(
        "evaluate", dataset, "--model", model, "--detections", results, "--report", "r.html"
    )
    assert done.code == 0, done.err
    page.open(tmp_path / "r.html")
    page.assert_sound()
    assert page.each("[onerror], b") == []
    assert page.driver.title == f"{HOSTILE} set, all frames"
    assert page.each("h2.model") == [f"{HOSTILE} model", f"{HOSTILE}.json"]
    assert HOSTILE in page.each(".classes tbody th")
    assert page.each(".misses figcaption")[0].count(HOSTILE) == 2
    assert HOSTILE in page.chart_text("Precision-recall")
    assert "<b>" in page.each(".notice")[0]
    assert page.each("#comparison tbody tr")[-1].endswith("better")


def test_frames_with_no_telemetry_and_no_images_still_make_a_report(page, command, tmp_path):
    bare = [(replace(r, state=FlightState()), None) for r, _ in map(blob_frame, range(FRAMES))]
    write_dataset(tmp_path / "set", bare)
    write_json(tmp_path / "r.json", perfect_results(range(3)))
    for _ in range(2):  # An earlier report is replaced.
        assert command("evaluate", "set", "--detections", "r.json", "--report", "r.html").code == 0
    page.open(tmp_path / "r.html")
    page.assert_sound()
    assert "there is no map" in page.each(".where")[0]
    assert page.each(".mistakes h3")[0] == "15 misses, in frames with no image or no result"


def test_the_demos_report_shows_gaps_and_says_that_it_is_simulated(page, tmp_path):
    mission = Mission(rate_hz=0.3)

    def outcome(index):
        objects = mission.objects(index)
        scores = np.ones(len(objects.xyxy), np.float32)
        found = Detections(objects.xyxy.astype(np.float32), scores, objects.class_ids, "_<ace>")
        return Outcome(
            stamp_ns=mission.stamp_ns(index),
            detections=found.select(slice(1, None)),
            state=mission.state(index) if index else FlightState(),
            latency_ms=7.0,
        )

    write_mission_report(
        *(tmp_path / "r.html", mission, [outcome(index) for index in range(8)]),
        model_name="oracle",
        class_names=mission.class_names,
        threshold=0.5,
    )
    page.open(tmp_path / "r.html")
    page.assert_sound()
    assert "no measure of accuracy" in page.each("#simulated")[0]
    assert "8 of 9 frames got a result. 1 of those lacked" in page.each(".flight")[0]
    assert "Median 7.0 ms" in page.each(".flight")[0]
    assert {"_<ace>", "no result", "no telemetry"} <= page.chart_text("The expert")
    assert len(page.each(".misses img")) == 8
