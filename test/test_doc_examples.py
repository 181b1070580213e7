import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize("page", ["sightings.md", "telemetry.md"])
def test_the_python_example_runs_as_written(page, capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    exec(code, {})
    assert len(capsys.readouterr().out.splitlines()) >= 6
