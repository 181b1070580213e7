"""For libraries that call `torch.jit.script` as they are imported. torch 2.16 has no such call."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def scripting_optional() -> Iterator[None]:
    """Where torch cannot script, what a library would script stays plain Python."""
    if hasattr(torch.jit, "script"):
        yield
        return
    vars(torch.jit)["script"] = lambda definition: definition
    try:
        yield
    finally:
        del vars(torch.jit)["script"]
