"""Options that select what the views show."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DisplayOptions:
    surface: bool = True
    """The translucent wall that deforms with the centerline."""
    radii: bool = False
    """A sphere of the 90% radius around each estimated marker."""
    truth: bool = True
    """The true markers beside the estimated ones, in frames that have them."""
    ct_in_3d: bool = True
    """The coronal slice, in the 3D view."""
    follow_tip: bool = False
    """Slices pass through the tip's position on the CT."""
    endoscope: bool = False
    """The 3D view looks into the CT's lumen from the tip's position."""
