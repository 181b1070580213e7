import tempfile

import pytest


@pytest.fixture
def engine_folder(tmp_path, monkeypatch):
    """Where the engine cache is. The home and the temporary folder are the test's own."""
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("UAV_EXPERTS_ENGINES", raising=False)
    return tmp_path / "cache" / "uav_domain_experts" / "engines"


@pytest.fixture
def trt(monkeypatch, engine_folder):
    """Puts a simulated GPU in the machine, and gives its TensorRT."""
    from support.gpu import simulate_gpu

    return simulate_gpu(monkeypatch)
