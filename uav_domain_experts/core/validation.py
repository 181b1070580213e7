"""Validated parts of files, and pydantic's findings as one line that a user can act on."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

_MOST_SHOWN = 5

Fraction = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def describe(error: ValidationError) -> str:
    problems = []
    for problem in error.errors()[:_MOST_SHOWN]:
        where = ".".join(map(str, problem["loc"]))
        what = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "model_type":  # pydantic would name a class of ours.
            what = "expected a section, such as {key: value}"
        if problem["type"] == "extra_forbidden":
            what = "unknown key"
        elif isinstance(problem["input"], str | int | float) and where:
            what += f" (found {problem['input']!r:.60})"
        problems.append(f"{where}: {what}" if where else what)
    return "; ".join(problems)
