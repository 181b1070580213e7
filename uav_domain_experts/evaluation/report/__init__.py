"""The report: one HTML file that needs no network and runs no script."""

from uav_domain_experts.core.errors import SettingError

try:
    from uav_domain_experts.evaluation.report.page import (
        Report,
        check_destination,
        write_mission_report,
    )
except ModuleNotFoundError as error:
    raise SettingError(f"a report needs {error.name}: pip install jinja2 matplotlib") from error

__all__ = ["Report", "check_destination", "write_mission_report"]
