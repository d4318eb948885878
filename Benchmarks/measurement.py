"""A measured value with its target, as a table row or as JSON."""

from dataclasses import asdict, dataclass

MAX_GROWTH = 12.0
"""The limit on a time's growth at ten times the size: linear, plus the noise of two timings."""
_ROW_FORMAT = "  {:<66} {:>15}  {:<16} {:>10} {:>7}  {}"
TABLE_HEADER = _ROW_FORMAT.format("", "measured", "target", "ten times", "growth", "").rstrip()


@dataclass(frozen=True)
class Measurement:
    label: str
    value: float
    unit: str
    maximum: float | None = None
    minimum: float | None = None
    tenfold_value: float | None = None
    """For a time, its value at ten times the size."""

    @property
    def growth(self) -> float | None:
        return None if self.tenfold_value is None else self.tenfold_value / self.value

    @property
    def meets_target(self) -> bool | None:
        """Whether the value and its growth are within their limits; None if there is no limit."""
        pairs = (self.value, self.maximum), (self.minimum, self.value), (self.growth, MAX_GROWTH)
        checks = [low <= high for low, high in pairs if low is not None and high is not None]
        return all(checks) if checks else None

    def to_json(self) -> dict[str, object]:
        return asdict(self) | {"growth": self.growth, "meets_target": self.meets_target}

    def format_row(self) -> str:
        limits = {"at most": self.maximum, "at least": self.minimum}
        return _ROW_FORMAT.format(
            self.label,
            _format_quantity(self.value, self.unit),
            ", ".join(f"{kind} {limit:,g}" for kind, limit in limits.items() if limit is not None),
            _format_quantity(self.tenfold_value, self.unit),
            _format_quantity(self.growth, "x"),
            {True: "ok", False: "MISSED", None: ""}[self.meets_target],
        ).rstrip()


def _format_quantity(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    return f"{value:,.0f} {unit}" if abs(value) >= 100 else f"{value:.3g} {unit}"
