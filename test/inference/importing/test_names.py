from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from uav_domain_experts.core.domains import Axis, grid
from uav_domain_experts.core.errors import ModelError, SettingError
from uav_domain_experts.inference.importing.classes import parse_names
from uav_domain_experts.inference.importing.domain_names import domains_of, parse_domain

EDGES = st.sets(st.integers(-900, 9000), min_size=1, max_size=3).map(
    lambda tenths: tuple(each / 10 for each in sorted(tenths))
)


@given(EDGES, EDGES, st.sets(st.integers(0, 2)))
def test_every_name_that_export_writes_reads_back(altitudes, pitches, chosen):
    axes = (Axis("altitude", altitudes), Axis("pitch", pitches), Axis("light"))
    for domain in grid(axes[index] for index in chosen):
        assert parse_domain(domain.name) == domain


def test_case_spaces_and_order_do_not_matter():
    assert parse_domain(" Night + From80M ").name == "from80m+night"


@pytest.mark.parametrize("name", ["", "low", "under30", "day+night", "under9m+from3m", "80-30m"])
def test_what_is_not_a_domain(name):
    with pytest.raises(SettingError):
        parse_domain(name)


@pytest.mark.parametrize(
    "paths",
    [
        ["parent.onnx", "under2.5m.onnx", "night.onnx"],
        ["/day/all/weights/a.onnx", "/day/under2.5m/weights/a.onnx", "/day/night/weights/a.onnx"],
    ],
)
def test_domains_are_read_from_where_the_paths_differ(paths):
    domains = domains_of(list(map(Path, paths)), [])
    assert [domain.name for domain in domains] == ["generalist", "under2.5m", "night"]


def test_one_file_is_the_generalist_whatever_its_name():
    assert domains_of([Path("night.onnx")], [])[0].name == "generalist"


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "a.onnx and b.onnx would both be generalist"),
        (["day"], "2 files and 1 domains"),
        (["day", "night"], "--domain generalist"),
    ],
)
def test_domains_that_make_no_bundle(names, message):
    with pytest.raises(SettingError, match=message):
        domains_of([Path("a.onnx"), Path("b.onnx")], names)


def test_coco_s_numbering_with_gaps():
    names = parse_names("coco91")
    assert (len(names), names[1], names[90]) == (91, "person", "toothbrush")


@pytest.mark.parametrize("text", ["kayak\nlife raft", "\ufeffkayak \r\nlife raft\r\n\r\n"])
def test_class_names_from_a_file(tmp_path, text):
    (tmp_path / "names.txt").write_bytes(text.encode())
    assert parse_names(str(tmp_path / "names.txt")) == parse_names("kayak, life raft")


@pytest.mark.parametrize("content", [b"", b"a\n\nb", "a\nb".encode("utf-16"), b"a\0\n\0b\0"])
def test_class_files_that_would_shift_or_garble_the_names(tmp_path, content):
    (tmp_path / "names.txt").write_bytes(content)
    with pytest.raises((ModelError, SettingError), match=r"names\.txt"):
        parse_names(str(tmp_path / "names.txt"))
