import time
from dataclasses import replace

from support.surveys import HOVER, look

from uav_domain_experts.pipeline.charting import Charting, ChartSettings
from uav_domain_experts.pipeline.status import Level
from uav_domain_experts.sightings import survey as survey_module
from uav_domain_experts.sightings.survey import Survey

TIMES = [0.0, 0.1, 0.2]


def start(folder, label="", shown=None):
    survey, settings = Survey(), ChartSettings(sightings_folder=str(folder))
    return survey, Charting(survey, settings, ([] if shown is None else shown).append, label)


def wait_for_level(charting, level):
    deadline = time.monotonic() + 60
    while (status := charting.status(expects_telemetry=True)).level is not level:
        assert time.monotonic() < deadline, status
        time.sleep(0.02)
    return status


def test_each_flight_gets_its_own_folder_and_one_with_no_map_gets_none(tmp_path):
    for state in (HOVER, HOVER, replace(HOVER, heading_deg=None)):
        survey, charting = start(tmp_path, "thermal")
        look(survey, TIMES, [(320, 256)], state=state)
        charting.close()
    assert sorted(str(path.relative_to(tmp_path)) for path in tmp_path.glob("*/*.kml")) == [
        "20240621T100000Z-thermal-2/sightings.kml",
        "20240621T100000Z-thermal/sightings.kml",
    ]
    assert len(list(tmp_path.iterdir())) == 2
    status = charting.status(expects_telemetry=True)
    assert (status.level, "no heading" in status.message) == (Level.WARN, True)
    assert charting.status(expects_telemetry=False).level is Level.OK


def test_an_empty_setting_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown = []
    survey, charting = start("", shown=shown)
    look(survey, TIMES, [(320, 256)])
    charting.close()
    assert shown[-1].counts == {"person": 1}
    assert list(tmp_path.iterdir()) == []


def test_a_folder_that_cannot_be_written_is_reported_and_tried_again(tmp_path, monkeypatch):
    monkeypatch.setattr(survey_module, "SHEET_SIGHTINGS", 0)
    blocked, shown = tmp_path / "maps", []
    blocked.touch()
    survey, charting = start(blocked, shown=shown)
    look(survey, TIMES, [(320, 256)])
    look(survey, [30.0, 30.1, 30.2], [(320, 256)], class_id=1)
    assert f"cannot be saved in {blocked}" in wait_for_level(charting, Level.ERROR).message
    assert shown

    blocked.unlink()
    assert wait_for_level(charting, Level.OK).values["person"] == "1"
    charting.close()
    assert "person 1" in next(blocked.glob("*/sightings.geojson")).read_text()
    assert "car 2" in next(blocked.glob("*/sightings-2.geojson")).read_text()
