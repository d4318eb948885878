"""Column names that recordings, marker tables and estimates share."""

from KSTMixerLib.recording.escaping import encode_ascii

TIME_COLUMN = "time_s"
STATUS_COLUMN = "status"
EVENT_COLUMN = "event"
AXES = ("r", "a", "s")

POSE_SUFFIXES = ("x", "y", "z", "dx", "dy", "dz", "ux", "uy", "uz", "vx", "vy", "vz")
"""A tool's position, its direction (local Z), then its local X and Y."""
POSE_ROWS = [0, 1, 2] * 4
POSE_COLUMNS = [3, 3, 3, 2, 2, 2, 0, 0, 0, 1, 1, 1]
"""With `POSE_ROWS`, the index of each suffix's value in a 4 x 4 pose."""


def get_marker_columns(count: int) -> list[str]:
    """Return m01_r, m01_a, m01_s, m02_r and so on for `count` markers, cecum first."""
    return [f"m{number:02d}_{axis}" for number in range(1, count + 1) for axis in AXES]


def get_pose_columns(tool_name: str) -> list[str]:
    return [f"{encode_ascii(tool_name)}_{suffix}" for suffix in POSE_SUFFIXES]
