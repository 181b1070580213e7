from typer.testing import CliRunner

from uav_domain_experts import __version__
from uav_domain_experts.cli.main import app


def test_the_version_is_printed():
    result = CliRunner().invoke(app, ["--version"])
    assert (result.exit_code, result.stdout) == (0, f"uav-experts {__version__}\n")
