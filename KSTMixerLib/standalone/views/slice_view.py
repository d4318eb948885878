"""A slice view and its offset slider."""

from typing import Any

import slicer
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QSlider
from vtkmodules.vtkCommonCore import reference
from vtkmodules.vtkRenderingCore import vtkActor2D, vtkImageMapper

from KSTMixerLib.standalone.views.render_view import RenderView

_MANAGERS = (
    "vtkMRMLModelSliceDisplayableManager",
    "vtkMRMLCrosshairDisplayableManager",
    "vtkMRMLOrientationMarkerDisplayableManager",
    "vtkMRMLRulerDisplayableManager",
    "vtkMRMLScalarBarDisplayableManager",
    "vtkMRMLMarkupsDisplayableManager",
    "vtkMRMLSegmentationsDisplayableManager2D",
    "vtkMRMLColorLegendDisplayableManager",
)


class SliceView(RenderView):
    def __init__(self, layout_name: str, orientation: str) -> None:
        super().__init__()
        application_logic = slicer.app.applicationLogic()
        self.logic = slicer.vtkMRMLSliceLogic()
        self.logic.SetMRMLApplicationLogic(application_logic)
        self.logic.SetMRMLScene(slicer.mrmlScene)
        self.node = self.logic.AddSliceNode(layout_name)
        self.node.SetDefaultOrientation(orientation)
        self.node.SetOrientation(orientation)
        # Desktop Slicer colors its views' title bars by a loaded scene's slice nodes.
        self.node.SetLayoutColor(getattr(self.node, f"Get{layout_name}Color")())
        self.node.SetLayoutLabel(layout_name[0])
        self.node.SetMappedInLayout(True)
        application_logic.GetSliceLogics().AddItem(self.logic)

        self._image_actor = vtkActor2D(mapper=vtkImageMapper(color_window=255, color_level=127.5))
        self._image_actor.GetProperty().SetDisplayLocationToBackground()
        self.renderer.AddViewProp(self._image_actor)
        self.renderer.GetActiveCamera().ParallelProjectionOn()

        style = slicer.vtkMRMLSliceViewInteractorStyle()
        style.SetSliceLogic(self.logic)
        factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
        self._attach_managers(self.node, factory, _MANAGERS, style)
        self.logic.AddObserver("ModifiedEvent", self.request_render)
        # Closing or loading a scene overwrites the node's size in pixels.
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndBatchProcessEvent, self._resize_node)

    def render_frame(self) -> None:
        image = self.logic.GetImageDataConnection()
        self._image_actor.GetMapper().SetInputConnection(image)
        self._image_actor.SetVisibility(image is not None)
        super().render_frame()

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self._resize_node()

    def _resize_node(self, *_event: Any) -> None:
        self.logic.ResizeSliceNode(*self.render_window.GetSize())


class SliceSlider(QSlider):
    """Steps through the slices of the volume that a slice logic shows."""

    def __init__(self, slice_logic: Any) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self._logic = slice_logic
        self._first_mm, self._step_mm = 0.0, 1.0
        self.valueChanged.connect(self._move_slice)
        slice_logic.AddObserver("ModifiedEvent", self._update_from_slice)

    def _move_slice(self, index: int) -> None:
        self._logic.SetSliceOffset(self._first_mm + index * self._step_mm)

    def _update_from_slice(self, *_event: Any) -> None:
        bounds_mm, step_mm = [0.0, 0.0], reference(0.0)
        if not self._logic.GetSliceOffsetRangeResolution(bounds_mm, step_mm) or step_mm <= 0:
            return
        self._first_mm, self._step_mm = bounds_mm[0], float(step_mm)
        with QSignalBlocker(self):
            self.setMaximum(round((bounds_mm[1] - self._first_mm) / self._step_mm))
            self.setValue(round((self._logic.GetSliceOffset() - self._first_mm) / self._step_mm))
