"""An estimate's status: `ok`, or the reason why it is unreliable."""

from enum import StrEnum


class Status(StrEnum):
    OK = "ok"
    STALE = "stale"
    UNREGISTERED = "unregistered"
    FROZEN = "frozen"
    TIP_LOST = "tip_lost"
    SPACING = "spacing"
    OUTSIDE = "outside"
    UNCOVERED = "uncovered"
    SPARSE = "sparse"
    UNFAMILIAR = "unfamiliar"

    @property
    def reason(self) -> str:
        return _REASONS[self]


_REASONS = {
    Status.OK: "Tracking",
    Status.STALE: "No data from the tracker",
    Status.UNREGISTERED: "Not registered to the CT",
    Status.FROZEN: "Frozen: the tracker repeats one pose",
    Status.TIP_LOST: "Tip sensor lost",
    Status.SPACING: "Impossible sensor spacing: check order, axes, units and model",
    Status.OUTSIDE: "Scope outside the colon: insert it, or check the registration",
    Status.UNCOVERED: "Scope inserted beyond its last sensor",
    Status.SPARSE: "Too few sensors, or the tip's position is too uncertain",
    Status.UNFAMILIAR: "Scope does not fit this colon: check registration, sensors and model",
}
