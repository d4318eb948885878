"""Size limits of recordings and tables."""

from pathlib import Path

from KSTMixerLib.base.errors import KSTMixerError

MAX_TEXT_BYTES = 2_000_000_000
"""About 19 hours of six sensors at 40 Hz."""
MAX_LINE_CHARACTERS = 1_000_000
MAX_COLUMNS = 10_000
MAX_TOOLS = 256
MAX_MAGNITUDE = 1e15


def check_tool_count(path: Path, count: int) -> None:
    if count > MAX_TOOLS:
        raise KSTMixerError(
            f"{path} has {count} tools, and a recording may have {MAX_TOOLS}. Remove some."
        )


def check_value_density(path: Path, value_count: int) -> None:
    """Raise if `value_count` is disproportionate to the file's size, to bound memory use."""
    if value_count > 1_000_000 + 10 * path.stat().st_size:
        raise KSTMixerError(f"Nearly all values in {path} are missing. Check that it is complete.")
