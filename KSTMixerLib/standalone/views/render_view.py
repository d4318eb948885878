"""A widget that renders Slicer's displayable managers and forwards mouse events to them.

VTK renders off screen and Qt paints the result, which works on any window system and headless.
"""

import math
import time
from collections.abc import Sequence
from typing import Any, ClassVar

import slicer
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QImage, QPainter
from PySide6.QtWidgets import QWidget
from vtkmodules.vtkCommonCore import vtkUnsignedCharArray
from vtkmodules.vtkInteractionStyle import vtkInteractorStyleUser
from vtkmodules.vtkRenderingCore import vtkRenderer, vtkRenderWindow
from vtkmodules.vtkRenderingUI import vtkGenericRenderWindowInteractor

_BUTTONS = {
    Qt.MouseButton.LeftButton: "LeftButton",
    Qt.MouseButton.MiddleButton: "MiddleButton",
    Qt.MouseButton.RightButton: "RightButton",
}
_WHEEL_STEP = 120


class RenderView(QWidget):
    became_dirty = Signal()
    pause_count: ClassVar[int] = 0
    """The nesting depth of `slicer.app.pauseRender`."""
    max_render_delay_s = math.inf
    """A request renders synchronously once an earlier one is this old, as in the desktop."""

    def __init__(self) -> None:
        super().__init__()
        self.dirty = True
        self.rendered_frame_count = 0
        self._requested_s = math.inf
        self.renderer = vtkRenderer()
        self.render_window = vtkRenderWindow(off_screen_rendering=True, multi_samples=0)
        self.render_window.SwapBuffersOff()  # Pixels are read from the back buffer.
        self.render_window.AddRenderer(self.renderer)
        self._interactor = vtkGenericRenderWindowInteractor(enable_render=False)
        self._interactor.SetRenderWindow(self.render_window)
        self._interactor.SetInteractorStyle(vtkInteractorStyleUser())
        self._interactor.AddObserver("RenderEvent", self.request_render)
        self._pixels = vtkUnsignedCharArray()
        self._image = QImage()
        self._wheel_angle = 0
        self.setMouseTracking(True)
        self.setMinimumSize(100, 100)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)

    def _attach_managers(
        self, node: Any, factory: Any, managers: Sequence[str], style: Any
    ) -> None:
        """Instantiate the displayable `managers` and the interactor `style` for `node`."""
        factory.SetMRMLApplicationLogic(slicer.app.applicationLogic())
        for name in managers:
            if not factory.IsDisplayableManagerRegistered(name):
                factory.RegisterDisplayableManager(name)
        self._managers = factory.InstantiateDisplayableManagers(self.renderer)
        self._managers.AddObserver("UpdateEvent", self.request_render)
        self._managers.SetMRMLDisplayableNode(node)
        self._style = style
        style.SetDisplayableManagers(self._managers)
        style.SetInteractor(self._interactor)
        self._interactor.Initialize()
        interaction = slicer.app.applicationLogic().GetInteractionNode()
        interaction.AddObserver(interaction.InteractionModeChangedEvent, self._update_cursor)

    def _update_cursor(self, interaction: Any, _event: str) -> None:
        is_placing = interaction.GetCurrentInteractionMode() == interaction.Place
        self.setCursor(Qt.CursorShape.CrossCursor if is_placing else Qt.CursorShape.ArrowCursor)

    def request_render(self, *_event: Any) -> None:
        if not self.dirty:
            self.dirty, self._requested_s = True, time.perf_counter()
            self.became_dirty.emit()
        elif (
            not self.pause_count
            and time.perf_counter() - self._requested_s > self.max_render_delay_s
        ):
            self.render_frame()

    def render_frame(self) -> None:
        self._requested_s = math.inf
        self.render_window.Render()
        self.dirty = False
        width, height = self.render_window.GetSize()
        self.render_window.GetRGBACharPixelData(0, 0, width - 1, height - 1, 0, self._pixels, 0)
        bottom_up = QImage(memoryview(self._pixels), width, height, QImage.Format.Format_RGBX8888)
        self._image = bottom_up.flipped(Qt.Orientation.Vertical)
        self.rendered_frame_count += 1
        self.update()

    def paintEvent(self, event: Any) -> None:
        with QPainter(self) as painter:
            painter.drawImage(self.rect(), self._image)

    def resizeEvent(self, event: Any) -> None:
        size = self.size() * self.devicePixelRatioF()
        self._interactor.UpdateSize(size.width(), size.height())
        self._interactor.ConfigureEvent()
        self.request_render()

    def mousePressEvent(self, event: Any) -> None:
        self._invoke_button_event(event, "PressEvent")

    def mouseReleaseEvent(self, event: Any) -> None:
        self._invoke_button_event(event, "ReleaseEvent")

    def mouseMoveEvent(self, event: Any) -> None:
        self._invoke_event(event, "MouseMoveEvent")

    def leaveEvent(self, event: Any) -> None:
        self._interactor.LeaveEvent()

    def wheelEvent(self, event: Any) -> None:
        self._wheel_angle += event.angleDelta().y()
        if abs(self._wheel_angle) >= _WHEEL_STEP:
            self._invoke_event(
                event, f"MouseWheel{'Forward' if self._wheel_angle > 0 else 'Backward'}Event"
            )
            self._wheel_angle = 0

    def _invoke_button_event(self, event: Any, action: str) -> None:
        if event.button() in _BUTTONS:
            self._invoke_event(event, _BUTTONS[event.button()] + action)

    def _invoke_event(self, event: Any, vtk_event: str) -> None:
        pixel = (event.position() * self.devicePixelRatioF()).toPoint()
        control = bool(event.modifiers() & Qt.KeyboardModifier.ControlModifier)
        shift = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        self._interactor.SetEventInformationFlipY(pixel.x(), pixel.y(), control, shift)
        self._interactor.InvokeEvent(vtk_event)
