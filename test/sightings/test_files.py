import json
import os
from xml.etree import ElementTree

import pytest
import shapely
from support.surveys import look

from uav_domain_experts.sightings.files import ChartFiles
from uav_domain_experts.sightings.survey import Survey

KML = {"": "http://www.opengis.net/kml/2.2"}
TIMES = [0.0, 0.1, 0.2]


def features(folder):
    return json.loads((folder / "sightings.geojson").read_text(encoding="utf-8"))["features"]


def crops(folder):
    return sorted(path.name for path in (folder / "crops").iterdir())


def placemarks(folder):
    return ElementTree.parse(folder / "sightings.kml").findall("Document/Placemark", KML)


def test_both_maps_hold_the_searched_ground_and_each_sighting_with_its_crop(tmp_path):
    ChartFiles(tmp_path).write(look(Survey(), TIMES, [(320, 256), (576, 256)]).chart)

    searched, below, east = features(tmp_path)
    ground = shapely.geometry.shape(searched["geometry"])
    assert ground.is_valid
    assert ground.geoms[0].exterior.is_ccw
    assert searched["properties"]["area_m2"] == pytest.approx(25 * 20, rel=0.01)
    assert below["geometry"] == {"type": "Point", "coordinates": [8.0, 47.0]}
    assert east["geometry"]["coordinates"] == pytest.approx([8 + 10 / 76_056, 47], abs=1e-6)
    assert ground.contains(shapely.geometry.shape(east["geometry"]))
    about = below["properties"]
    assert (below["id"], about["class"], about["frames"]) == (1, "person", 3)
    assert about["first_seen"] == "2024-06-21T10:00:00Z"
    assert 4 < about["radius_m"] < 6
    assert (tmp_path / about["crop"]).read_bytes().startswith(b"\xff\xd8")

    marks = placemarks(tmp_path)
    assert [m.findtext("name", None, KML) for m in marks] == ["Searched", "person 1", "person 2"]
    assert marks[1].findtext(".//Point/coordinates", None, KML) == "8.0000000,47.0000000"
    assert about["crop"] in marks[1].findtext("description", None, KML)
    region = marks[1].findtext(".//LinearRing/coordinates", None, KML).split()
    assert region[0] == region[-1]


def test_a_class_name_stays_text_and_names_no_file(tmp_path):
    name = '../<b a="1">Ü&</b>]]>'
    ChartFiles(tmp_path).write(look(Survey(), TIMES, [(320, 256)], names=[f"{name}\x01"]).chart)
    assert features(tmp_path)[1]["properties"]["class"] == f"{name}\x01"
    assert placemarks(tmp_path)[1].findtext("name", None, KML) == f"{name} 1"
    assert crops(tmp_path) == ["1.jpg"]


@pytest.mark.parametrize("cut_at", range(6))
def test_a_power_cut_at_any_step_leaves_whole_maps(tmp_path, monkeypatch, cut_at):
    survey, files = Survey(), ChartFiles(tmp_path)
    files.write(look(survey, TIMES, [(100, 100)]).chart)
    later = look(survey, [10.0, 10.1, 10.2], [(600, 500)], class_id=1).chart
    synced, replace = [], os.replace

    def sync(descriptor):
        if len(synced) == cut_at:
            raise OSError("the power is gone")
        synced.append(os.fstat(descriptor).st_ino)

    def replace_once_on_disk(source, target):
        assert source.stat().st_ino == synced[-1]
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        patch.setattr(os, "replace", replace_once_on_disk)
        with pytest.raises(OSError, match="power"):
            files.write(later)
    assert len(placemarks(tmp_path)) in (2, 3)
    assert all((tmp_path / f["properties"]["crop"]).exists() for f in features(tmp_path)[1:])

    files.write(later)
    assert len(features(tmp_path)) == len(placemarks(tmp_path)) == 3
    assert crops(tmp_path) == ["1.jpg", "2.jpg"]
