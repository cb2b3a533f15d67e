"""Finds F-curves in any release of Blender."""

from typing import Any


def curves(action: Any) -> list[Any]:
    if hasattr(action, "fcurves"):  # Blender 5.0 has layered actions only
        return list(action.fcurves)
    strips = [strip for layer in action.layers for strip in layer.strips]
    return [curve for strip in strips for bag in strip.channelbags for curve in bag.fcurves]


def may_be_animated(obj: Any, data_path: str) -> bool:
    """Keyframes, NLA strips or a driver could be setting it, whatever its value is just now."""
    animation = obj.animation_data
    if not animation:
        return False
    strips = [strip for track in animation.nla_tracks for strip in track.strips]
    actions = filter(None, [animation.action, *(strip.action for strip in strips)])
    found = [*animation.drivers, *(curve for action in actions for curve in curves(action))]
    return any(curve.data_path == data_path for curve in found)
