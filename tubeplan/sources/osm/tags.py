"""Which OpenStreetMap ways and nodes a pedestrian may use."""

from collections.abc import Mapping
from enum import IntEnum

WAY_KEYS = ("highway", "railway", "public_transport", "man_made")
NODE_KEYS = ("barrier",)

# Walkable unless a tag forbids it.
_OPEN_HIGHWAYS = frozenset({
    "bridleway", "corridor", "crossing", "cycleway", "elevator", "footway", "living_street", "path",
    "pedestrian", "platform", "primary", "primary_link", "residential", "road", "secondary",
    "secondary_link", "service", "steps", "tertiary", "tertiary_link", "track", "trunk",
    "trunk_link", "unclassified",
})  # fmt: skip
# Walkable only where `foot` permits it. Other values, such as `construction`, never are.
_MOTOR_HIGHWAYS = frozenset({"bus_guideway", "busway", "motorway", "motorway_link", "raceway"})
_PERMITTED = frozenset({"customers", "designated", "destination", "official", "permissive", "yes"})
_FORBIDDEN = frozenset({
    "agricultural", "delivery", "emergency", "forestry", "military", "no", "permit", "private",
    "use_sidepath",
})  # fmt: skip
_STEPPED_BARRIERS = frozenset({"full-height_turnstile", "kissing_gate", "stile", "turnstile"})


class Passage(IntEnum):
    FORBIDDEN = 0
    STEPPED = 1
    STEP_FREE = 2


def classify_way(tags: Mapping[str, str]) -> Passage:
    highway = tags.get("highway")
    if highway is None:
        is_platform = "platform" in (tags.get("railway"), tags.get("public_transport"))
        is_open = is_platform or tags.get("man_made") == "pier"
    elif highway in _MOTOR_HIGHWAYS or tags.get("motorroad") == "yes":
        is_open = tags.get("foot") in _PERMITTED
    else:
        is_open = highway in _OPEN_HIGHWAYS
    return _classify(tags, has_steps=highway == "steps") if is_open else Passage.FORBIDDEN


def classify_barrier(tags: Mapping[str, str]) -> Passage:
    return _classify(tags, has_steps=tags.get("barrier") in _STEPPED_BARRIERS)


def _classify(tags: Mapping[str, str], *, has_steps: bool) -> Passage:
    """Apply `foot`, which overrides `access`, and `wheelchair`, which overrides `has_steps`."""
    foot = tags.get("foot")
    if foot in _FORBIDDEN or (foot not in _PERMITTED and tags.get("access") in _FORBIDDEN):
        return Passage.FORBIDDEN
    wheelchair = tags.get("wheelchair")
    has_ramp = wheelchair in ("designated", "yes") or tags.get("ramp:wheelchair") == "yes"
    is_stepped = wheelchair == "no" or (has_steps and not has_ramp)
    return Passage.STEPPED if is_stepped else Passage.STEP_FREE
