"""The colors of all views, as RGB components from 0 to 1."""

type Color = tuple[float, float, float]

BACKGROUND: Color = (0.03, 0.04, 0.06)
TEXT: Color = (0.93, 0.94, 0.96)
WALL: Color = (0.95, 0.66, 0.62)
MUCOSA: Color = (0.93, 0.58, 0.52)
REST: Color = (0.62, 0.68, 0.78)
SCOPE: Color = (0.90, 0.92, 0.96)
TIP: Color = (0.25, 0.95, 0.55)
TARGET: Color = (1.0, 0.50, 0.90)
ESTIMATE: Color = (0.55, 0.78, 1.0)
TRUTH: Color = (0.62, 0.40, 1.0)
HANDLE: Color = (1.0, 0.82, 0.35)
UNRELIABLE: Color = (0.58, 0.58, 0.58)
WARNING: Color = (1.0, 0.76, 0.25)
DISPLACEMENT: tuple[Color, ...] = (
    (0.20, 0.48, 0.95),
    (0.30, 0.78, 0.88),
    (0.98, 0.90, 0.40),
    (0.98, 0.58, 0.20),
    (0.90, 0.22, 0.18),
)
"""Color ramp from zero displacement to the legend's maximum."""
KEY = {"Rest centerline": REST, "Target": TARGET, "Tip": TIP, "Scope": SCOPE}
"""The entries of the 3D view's color key."""
