"""Which domain each of several files is for, from the names that `dataset export --by` gives."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from uav_domain_experts.core.domains import EVERYWHERE, GENERALIST, Band, Domain
from uav_domain_experts.core.errors import SettingError

_NUMBER = r"(-?\d+(?:\.\d+)?)"
_BAND = re.compile(rf"(?:under{_NUMBER}|from{_NUMBER}|{_NUMBER}-{_NUMBER})(m|deg)")
_EXAMPLES = f"{GENERALIST}, under30m, 30-80m, from70deg, day or from80m+night"


def domains_of(paths: Sequence[Path], names: Sequence[str]) -> list[Domain]:
    """One for each path, from `names`, or else from the paths. Exactly one is the generalist's."""
    if names and len(names) != len(paths):
        raise SettingError(
            f"give --domain once for each file, in order: there are {len(paths)} files and "
            f"{len(names)} domains"
        )
    domains = [parse_domain(name) for name in names] or _from_paths(paths)
    for index, domain in enumerate(domains):
        if domain in domains[:index]:
            raise SettingError(
                f"{paths[domains.index(domain)]} and {paths[index]} would both be {domain.name}: "
                f"give each file its own --domain, in order, such as {_EXAMPLES}"
            )
    if EVERYWHERE not in domains:
        raise SettingError(
            "no model is given for frames whose flight state is unknown or in none of these "
            f"domains: add the model that they were tuned from with --domain {GENERALIST}. One of "
            "these files may be given a second time instead, and is stored once"
        )
    return domains


def parse_domain(name: str) -> Domain:
    if domain := _named(name):
        return domain
    raise SettingError(f"{name!r} is not a domain such as {_EXAMPLES}")


def _named(name: str) -> Domain | None:
    """The reverse of `Domain.name`."""
    parts = [part.strip() for part in name.lower().split("+")]
    if parts == [GENERALIST]:
        return EVERYWHERE
    bands, night = {}, None
    for part in parts:
        if part in ("day", "night"):
            night = part == "night"
        elif match := _BAND.fullmatch(part):
            under, start, low, high, unit = match.groups()
            edges = (start or low, under or high)
            bands[unit] = Band(*(float(edge) if edge else None for edge in edges))
    domain = Domain(bands.get("m"), bands.get("deg"), night)
    return domain if domain.axis_count == len(parts) else None


def _from_paths(paths: Sequence[Path]) -> list[Domain]:
    """A file's name, or its nearest folder's, below the folder that holds all the files."""
    if len(paths) == 1:
        return [EVERYWHERE]
    whole = [path.parent.resolve() / path.name for path in paths]
    shared = os.path.commonpath([path.parent for path in whole])
    nearest_first = (path.relative_to(shared).with_suffix("").parts[::-1] for path in whole)
    return [next(filter(None, map(_named, parts)), EVERYWHERE) for parts in nearest_first]
