"""The panel's colors, which are legible on Slicer's light and dark themes."""

GOOD = "#1e7d46"
CAUTION = "#a35f00"
ERROR = "#b3261e"
NOTICE = "#34608f"
UNRELIABLE = "#8a8a8a"
ERROR_BAND = "#4d000000"  # ARGB
TARGET = "#d63cb8"
SEGMENTS = ("#e7b9b0", "#d9a097")
SEGMENT_TEXT = "#3b2420"


def format_banner_style(color: str) -> str:
    return f"background: {color}; color: white; padding: 6px; border-radius: 4px;"
