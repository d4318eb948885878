"""Plots that are painted on labels: PythonQt cannot reliably override a widget's painting."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
import qt

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry.colon import SEGMENT_NAMES
from KSTMixerLib.logic.tracking import Tracking
from KSTMixerLib.navigation.status import Status
from KSTMixerLib.panel import colors

_FONT_SIZE_PX = 10
_LETTER_WIDTH_PX = 0.62 * _FONT_SIZE_PX
_ABBREVIATION_LENGTH = 3
_STRIP_MARGIN_PX, _STRIP_TOP_PX, _STRIP_HEIGHT_PX, _TARGET_RADIUS_PX = 6.0, 12.0, 20.0, 5.0
_PLOT_LEFT_PX, _PLOT_TOP_PX, _PLOT_BOTTOM_PX = 42.0, 6.0, 16.0
_MAX_PLOT_POINTS = 120


def paint_colon_strip(label: Any, tracking: Tracking) -> None:
    """Paint the straightened colon from anus to cecum, with the targets, the tip and its radius."""
    colon, arc_mm, radius_mm = tracking.model.colon, tracking.tip_arc_mm, tracking.tip_radius_mm
    margin, top, height = _STRIP_MARGIN_PX, _STRIP_TOP_PX, _STRIP_HEIGHT_PX

    def convert_to_x(arc_mm: float) -> float:
        return float(np.interp(arc_mm, (0, colon.length_mm), (margin, label.width - margin)))

    edges = map(convert_to_x, (0.0, *colon.segment_ends_mm, colon.length_mm))
    with _open_painter(label) as painter:
        painter.setPen(qt.QColor(colors.SEGMENT_TEXT))
        for index, (left, right) in enumerate(pairwise(edges)):
            box = qt.QRectF(left, top, right - left, height)
            painter.fillRect(box, qt.QColor(colors.SEGMENTS[index % 2]))
            name = _abbreviate_name(SEGMENT_NAMES[index], int((right - left) / _LETTER_WIDTH_PX))
            painter.drawText(box, qt.Qt.AlignCenter, name)

        painter.setPen(qt.QColor(0, 0, 0, 0))
        painter.setBrush(qt.QBrush(qt.QColor(colors.TARGET)))
        for target_arc_mm in tracking.target_monitor.arcs_mm:
            center = qt.QPointF(convert_to_x(target_arc_mm), _TARGET_RADIUS_PX + 1)
            painter.drawEllipse(center, _TARGET_RADIUS_PX, _TARGET_RADIUS_PX)
        if math.isnan(arc_mm):
            return
        color = qt.QColor(colors.GOOD if tracking.status is Status.OK else colors.UNRELIABLE)
        tip_x, bar_y = convert_to_x(arc_mm), top + height + 2
        painter.fillRect(qt.QRectF(margin, bar_y, tip_x - margin, 4.0), color)
        painter.fillRect(qt.QRectF(tip_x - 1.5, 2.0, 3.0, bar_y + 2), color)
        if not math.isnan(radius_mm):
            left, right = convert_to_x(arc_mm - radius_mm), convert_to_x(arc_mm + radius_mm)
            painter.fillRect(
                qt.QRectF(left, top, right - left, height), qt.QColor(colors.ERROR_BAND)
            )


def paint_error_plot(label: Any, errors: Floats) -> None:
    """Paint the error over time; `errors` is (K, 2), in seconds and millimeters."""
    errors = errors[~np.isnan(errors[:, 1])]
    if not len(errors):
        return
    times_s, errors_mm = errors[:: len(errors) // _MAX_PLOT_POINTS + 1].T
    max_mm = 10 * math.ceil(max(errors_mm.max(), 1) / 10)
    left, top = _PLOT_LEFT_PX, _PLOT_TOP_PX
    right, bottom = label.width - 1.0, label.height - _PLOT_BOTTOM_PX
    xs = np.interp(times_s, (times_s[0], max(times_s[-1], times_s[0] + 1)), (left, right))
    ys = np.interp(errors_mm, (0, max_mm), (bottom, top))
    with _open_painter(label) as painter:
        painter.drawText(qt.QPointF(0.0, top + 5), f"{max_mm} mm")
        painter.drawText(qt.QPointF(left - 12, bottom), "0")
        axis = qt.QRectF(left, bottom, right - left, _PLOT_BOTTOM_PX)
        painter.drawText(axis, qt.Qt.AlignLeft, f"{times_s[0]:.0f} s")
        painter.drawText(axis, qt.Qt.AlignRight, f"{times_s[-1]:.0f} s")
        painter.drawLine(qt.QLineF(left, top, left, bottom))
        painter.drawLine(qt.QLineF(left, bottom, right, bottom))
        painter.setPen(qt.QPen(qt.QBrush(qt.QColor(colors.NOTICE)), 2.0))
        for start, end in pairwise(zip(xs.tolist(), ys.tolist(), strict=True)):
            painter.drawLine(qt.QLineF(*start, *end))


def _abbreviate_name(name: str, max_length: int) -> str:
    """Return `name`, its abbreviation or its initial: the longest within `max_length`."""
    candidates = name, f"{name[:_ABBREVIATION_LENGTH]}.", name[0]
    return next((text for text in candidates if len(text) <= max_length), "")


@contextmanager
def _open_painter(label: Any) -> Iterator[Any]:
    """Yield a painter for the label's pixmap, with its text color and its device pixel ratio."""
    ratio = label.devicePixelRatioF()
    pixmap = qt.QPixmap(int(label.width * ratio), int(label.height * ratio))
    pixmap.setDevicePixelRatio(ratio)
    pixmap.fill(qt.QColor(0, 0, 0, 0))
    painter = qt.QPainter()
    painter.begin(pixmap)
    try:
        painter.setRenderHint(qt.QPainter.Antialiasing)
        font = qt.QFont(label.font)
        font.setPixelSize(_FONT_SIZE_PX)
        painter.setFont(font)
        palette = label.palette  # PythonQt's color points into it, so it must outlive the call.
        painter.setPen(palette.color(qt.QPalette.WindowText))
        yield painter
    finally:
        painter.end()
    label.setPixmap(pixmap)
