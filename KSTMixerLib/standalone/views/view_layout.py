"""A 3D view beside three slice views. One timer renders those that have changed."""

import time

import slicer
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QHBoxLayout, QLabel, QSplitter, QToolButton, QVBoxLayout, QWidget

from KSTMixerLib.standalone.views.render_view import RenderView
from KSTMixerLib.standalone.views.slice_view import SliceSlider, SliceView
from KSTMixerLib.standalone.views.three_d_view import ThreeDView

_SLICES = {
    "Red": ("Axial", "#f34a33"),
    "Green": ("Coronal", "#6eb04b"),
    "Yellow": ("Sagittal", "#edd54c"),
}
_THREE_D_COLOR = "#7483e9"
_MIN_FRAME_INTERVAL_S = 1 / 60


class ViewLayout(QSplitter):
    def __init__(self) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=2)
        self.three_d = ThreeDView("1")
        self.slices = {name: SliceView(name, plane) for name, (plane, _) in _SLICES.items()}
        self._views: list[RenderView] = [self.three_d, *self.slices.values()]

        center = QToolButton(text="Center", autoRaise=True, toolTip="Fit the view to its contents")
        center.clicked.connect(self.three_d.center_camera)
        column = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=2)
        for name, (plane, color) in _SLICES.items():
            view = self.slices[name]
            column.addWidget(_add_title_bar(view, plane, color, SliceSlider(view.logic)))
        self.addWidget(_add_title_bar(self.three_d, "3D", _THREE_D_COLOR, center))
        self.addWidget(column)
        self.setSizes([7000, 3000])

        self._last_frame_s = 0.0
        self._timer = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self.draw_dirty_views)
        for render_view in self._views:
            render_view.became_dirty.connect(self._schedule_draw)
        self._schedule_draw()

    def draw_dirty_views(self) -> None:
        self._last_frame_s = time.perf_counter()
        if slicer.mrmlScene.IsBatchProcessing() or RenderView.pause_count:
            self._schedule_draw()
            return
        for view in self._views:
            if view.dirty:
                view.render_frame()

    def _schedule_draw(self) -> None:
        if not self._timer.isActive():
            wait_s = self._last_frame_s + _MIN_FRAME_INTERVAL_S - time.perf_counter()
            self._timer.start(max(0, round(1000 * wait_s)))


def _add_title_bar(view: RenderView, title: str, color: str, control: QWidget) -> QWidget:
    bar = QWidget(styleSheet=f".QWidget {{background: {color}}} * {{color: black}}")
    bar.setFixedHeight(22)
    row = QHBoxLayout(bar)
    row.setContentsMargins(6, 0, 6, 0)
    row.addWidget(QLabel(title, minimumWidth=55))
    row.addWidget(control)
    frame = QWidget()
    column = QVBoxLayout(frame, spacing=0)
    column.setContentsMargins(0, 0, 0, 0)
    column.addWidget(bar)
    column.addWidget(view, stretch=1)
    return frame
