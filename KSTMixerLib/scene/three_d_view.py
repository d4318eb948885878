"""The first 3D view: its style, its camera, the virtual endoscope and the status caption."""

import json
import textwrap
from typing import Any

import numpy as np
import slicer
from slicer.util import NodeModify
from vtkmodules.vtkRenderingCore import vtkLight, vtkTextActor

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.scene import palette
from KSTMixerLib.scene.nodes import Node

_VIEW_ANGLE_DEG = 30.0
_VERTICAL_MARGIN = 1.25
_HORIZONTAL_MARGIN = 1.6
"""Includes space for the targets' labels."""
_ENDOSCOPE_ANGLE_DEG = 100.0
_ENDOSCOPE_FOCUS_MM = 30.0
_SAVED_CAMERA = "KSTMixer.OutsideCamera"


def get_first_view() -> Any | None:
    """Return the view with the layout name "1", or None if no layout has created it.

    Index 0 may be a hidden view: Slicer indexes its views in hash order.
    """
    layout = slicer.app.layoutManager()
    node = slicer.mrmlScene.GetSingletonNode("1", "vtkMRMLViewNode")
    widget = layout.threeDWidget(node.GetName()) if layout and node else None
    return widget.threeDView() if widget else None


def _get_renderer(view: Any) -> Any:
    return view.renderWindow().GetRenderers().GetFirstRenderer()


def get_camera_node() -> Node | None:
    view = get_first_view()
    return view and slicer.modules.cameras.logic().GetViewActiveCameraNode(view.mrmlViewNode())


def _set_camera(node: Node, position: Floats, focus: Floats, up: Floats, angle_deg: float) -> None:
    with NodeModify(node):
        camera = node.GetCamera()
        camera.SetPosition(position.tolist())
        camera.SetFocalPoint(focus.tolist())
        camera.SetViewUp(up.tolist())
        camera.SetViewAngle(angle_deg)
    node.ResetClippingRange()


def reset_3d_view(points: Floats) -> None:
    """Set a plain background, and fit the camera to `points` (P, 3) from anterior."""
    view, camera = get_first_view(), get_camera_node()
    if view is None or camera is None:
        return
    node = view.mrmlViewNode()
    with NodeModify(node):
        node.SetBackgroundColor(palette.BACKGROUND)
        node.SetBackgroundColor2(palette.BACKGROUND)
        node.SetBoxVisible(False)
        node.SetAxisLabelsVisible(False)
        node.SetRenderMode(node.Perspective)
        node.SetUseDepthPeeling(False)
    # Order-independent transparency takes most of a frame without a GPU; the wall needs none.
    _get_renderer(view).SetUseOIT(False)
    width, height = np.maximum(view.renderWindow().GetSize(), 1)
    center = (points.min(axis=0) + points.max(axis=0)) / 2
    right, front, up = (points - center).T
    half_heights = np.maximum(
        _VERTICAL_MARGIN * np.abs(up), _HORIZONTAL_MARGIN * np.abs(right) * height / width
    )
    distance = (front + half_heights / np.tan(np.radians(_VIEW_ANGLE_DEG / 2))).max()
    _, anterior, superior = np.eye(3)
    _set_camera(camera, center + distance * anterior, center, superior, _VIEW_ANGLE_DEG)


class Endoscope:
    """Moves the camera to the tip. A node attribute stores the previous pose with the scene."""

    def __init__(self) -> None:
        # Slicer's directional headlight is nearly parallel to the wall, so use a point light.
        self._light = vtkLight()
        self._light.SetLightTypeToCameraLight()
        self._light.SetPositional(True)
        self._light.SetConeAngle(90.0)
        self._light.SetAttenuationValues(0.8, 0.0, 0.00015)
        self._saved_lights: list[vtkLight] | None = None

    def set_camera_pose(self, tip_to_ct: Floats) -> None:
        node = get_camera_node()
        if node is None:
            return
        if not node.GetAttribute(_SAVED_CAMERA):
            camera = node.GetCamera()
            vectors = [camera.GetPosition(), camera.GetFocalPoint(), camera.GetViewUp()]
            node.SetAttribute(_SAVED_CAMERA, json.dumps([vectors, camera.GetViewAngle()]))
        if self._saved_lights is None:
            self._saved_lights = _replace_lights([self._light])
        _, up, forward, position = tip_to_ct[:3].T
        _set_camera(
            node, position, position + _ENDOSCOPE_FOCUS_MM * forward, up, _ENDOSCOPE_ANGLE_DEG
        )

    def restore_camera(self) -> None:
        node = get_camera_node()
        if node is None:
            return
        if self._saved_lights is not None:
            _replace_lights(self._saved_lights)
            self._saved_lights = None
        if stored := node.GetAttribute(_SAVED_CAMERA):
            vectors, angle_deg = json.loads(stored)
            position, focus, up = np.array(vectors)
            node.RemoveAttribute(_SAVED_CAMERA)
            _set_camera(node, position, focus, up, angle_deg)


def _replace_lights(lights: list[vtkLight]) -> list[vtkLight]:
    """Replace the renderer's lights by `lights`, and return the previous ones."""
    renderer = _get_renderer(get_first_view())
    previous = list(renderer.GetLights())
    renderer.RemoveAllLights()
    for light in lights:
        renderer.AddLight(light)
    return previous


class Caption:
    """Text at the top of the view. It is a VTK actor, so it is not saved with the scene."""

    def __init__(self) -> None:
        self.text = ""
        self.actor = vtkTextActor()
        self.actor.GetPositionCoordinate().SetCoordinateSystemToNormalizedViewport()
        self.actor.SetPosition(0.5, 0.98)
        style = self.actor.GetTextProperty()
        style.SetFontSize(18)
        style.SetColor(palette.WARNING)
        style.SetBackgroundColor(palette.BACKGROUND)
        style.SetBackgroundOpacity(0.8)
        style.SetJustificationToCentered()
        style.SetVerticalJustificationToTop()

    def set_text(self, text: str) -> None:
        if text == self.text or (view := get_first_view()) is None:
            return
        self.text = text
        renderer = _get_renderer(view)
        if text:
            line_length = max(view.renderWindow().GetSize()[0] // 10, 20)
            # VTK parses text between dollar signs as a formula, and | as a column separator.
            escaped = textwrap.fill(text, line_length).replace("$", r"\$").replace("|", "/")
            self.actor.SetInput(escaped)
            renderer.AddViewProp(self.actor)
        else:
            renderer.RemoveViewProp(self.actor)
        view.scheduleRender()
