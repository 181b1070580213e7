import pytest

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.core.files import is_inside, staged


def test_an_interrupted_write_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), staged(tmp_path / "out") as path:
        path.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []


def test_a_file_is_replaced_only_when_asked_and_a_full_folder_never(tmp_path):
    file = tmp_path / "file"
    file.write_text("old")
    for target, replace in ((file, False), (tmp_path, True)):
        with pytest.raises(SettingError, match="already exists"), staged(target, replace=replace):
            pass
    with staged(file, replace=True) as path:
        path.write_text("new")
    assert file.read_text() == "new"


def test_a_mounted_disk_is_refused_before_the_work(tmp_path, monkeypatch):
    monkeypatch.setattr("os.path.ismount", lambda path: path == tmp_path)
    with pytest.raises(SettingError, match="a new folder inside it"), staged(tmp_path):
        pytest.fail("the work began")


def test_paths_that_leave_their_folder_are_recognised(tmp_path):
    folder = tmp_path / "folder"
    folder.mkdir()
    (folder / "link").symlink_to(tmp_path)
    (folder / "loop").symlink_to("loop")
    assert is_inside(folder, "a/../b") and is_inside(folder, "loop")
    assert not is_inside(folder, "\ud800")
    assert not any(is_inside(folder, name) for name in ("../b", str(tmp_path), "link/b", "a\0"))
