"""Why a replayed frame is not on the map, in words that name the option to give."""

from uav_domain_experts.sightings.viewpoint import MIN_HEIGHT_M, Viewpoint

_IN_A_CSV = "in a CSV, with --telemetry"
_REMEDIES = {
    "position": f"latitude and longitude {_IN_A_CSV}",
    "height": "--altitude",
    "camera pitch": "--pitch",
    "heading": f"camera_heading {_IN_A_CSV}",
}


def why_unplaced(view: Viewpoint, *, from_bag: bool) -> str | None:
    """`None` for a frame whose boxes can be placed. A bag takes no CSV, so it gets no remedies."""
    causes = []
    if view.camera is None:
        causes.append("the lens is unknown (give --field-of-view or --focal-px)")
    if not from_bag:
        causes += [f"the {name} is unknown (give {_REMEDIES[name]})" for name in view.unknowns()]
    if causes:
        return "; ".join(causes)
    if lack := view.lacks():
        return lack
    if not view.is_airborne:
        return f"the height is under {MIN_HEIGHT_M:g} m (if the ground is lower, give --altitude)"
    return None
