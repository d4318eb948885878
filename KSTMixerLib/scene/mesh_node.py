"""A model node that displays a `Mesh`, with its style and its color legend."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import slicer
from slicer.util import NodeModify

from KSTMixerLib.geometry import curves
from KSTMixerLib.scene import palette
from KSTMixerLib.scene.meshes import Mesh
from KSTMixerLib.scene.nodes import Node, Scene, get_or_create_owned_node

DISPLACEMENT_SCALARS = "Displacement"
_DISPLACEMENT_RANGE_MM = (0.0, 60.0)
_DISPLACEMENT_COLOR_COUNT = 48
# Saved scenes identify the two color tables by these tags.
_DISPLACEMENT_TABLE, _KEY_TABLE = "Displacement colours", "Key colours"


@dataclass(frozen=True)
class DisplayStyle:
    name: str
    color: palette.Color
    opacity: float = 1.0
    slice_opacity: float = 0.0
    """The opacity of the projection onto slice views; 0 hides the mesh there."""
    ambient: float = 0.3
    culls_front: bool = False
    """Draws back faces only, so that the near wall does not occlude the interior."""


class MeshNode[M: Mesh]:
    """Sets the style once. Later it sets only visibility and color, so user edits persist."""

    def __init__(self, scene: Scene, style: DisplayStyle, mesh: M) -> None:
        self.mesh, self._style = mesh, style
        self.node = get_or_create_owned_node(scene, "vtkMRMLModelNode", style.name)
        self.node.SetAndObservePolyData(mesh.poly_data)
        if self.node.GetDisplayNode() is None:
            self.node.CreateDefaultDisplayNodes()
            # Clicks that place points must pick the CT, not a moving mesh.
            self.node.SetSelectable(False)
            _apply_style(self.node.GetDisplayNode(), style)
        self.display = self.node.GetDisplayNode()
        self._shows_scalars = False
        self._state: tuple[bool, bool, bool] | None = None

    def update_display(
        self, is_visible: bool, is_unreliable: bool = False, in_3d: bool = True
    ) -> None:
        """Set the visibility and color, if the arguments differ from those of the last call."""
        if (is_visible, is_unreliable, in_3d) == self._state:
            return
        self._state = (is_visible, is_unreliable, in_3d)
        with NodeModify(self.display) as display:
            display.SetVisibility(is_visible)
            display.SetVisibility3D(in_3d)
            display.SetColor(palette.UNRELIABLE if is_unreliable else self._style.color)
            display.SetScalarVisibility(self._shows_scalars and not is_unreliable)

    def add_displacement_legend(self) -> list[Node]:
        """Color the mesh by `DISPLACEMENT_SCALARS`. Return the color table and the legend."""
        stops = np.array(palette.DISPLACEMENT)
        indices = np.linspace(0, len(stops) - 1, _DISPLACEMENT_COLOR_COUNT)
        ramp = curves.interpolate_rows(stops, indices).tolist()
        colors = {f"Step {index}": color for index, color in enumerate(ramp)}
        table = self._set_color_table(_DISPLACEMENT_TABLE, colors, _DISPLACEMENT_RANGE_MM)
        self.display.SetActiveScalarName(DISPLACEMENT_SCALARS)
        self._shows_scalars = True
        if (legend := self._find_legend()) is None:
            legend = self._create_legend("Displacement", (0.97, 0.03), (0.095, 0.22))
            legend.SetLabelFormat("%.0f mm")
            legend.SetNumberOfLabels(4)
        return [table, legend]

    def add_color_key(self) -> list[Node]:
        """Show `palette.KEY` while the mesh is visible. Return the color table and the legend."""
        table = self._set_color_table(_KEY_TABLE, palette.KEY, (0, len(palette.KEY)))
        if (legend := self._find_legend()) is None:
            legend = self._create_legend("", (0.03, 0.03), (0.17, 0.11))
            legend.SetUseColorNamesForLabels(True)
        return [table, legend]

    def _set_color_table(
        self, tag: str, colors: Mapping[str, Sequence[float]], scalar_range: tuple[float, float]
    ) -> Node:
        """Return the table `tag`, and assign it unless the user has set a table and a range."""
        table = get_or_create_owned_node(self.node.GetScene(), "vtkMRMLColorTableNode", tag)
        if table.GetNumberOfColors() == 0:
            with NodeModify(table):
                table.SetTypeToUser()
                table.SetNumberOfColors(len(colors))
                for index, (label, color) in enumerate(colors.items()):
                    table.SetColor(index, label, *color)
        # Slicer gives a new mesh with scalars its default table and the range of the data.
        display, current_table = self.display, self.display.GetColorNode()
        has_defaults = display.GetScalarRangeFlag() != display.UseManualScalarRange
        if current_table is None or (has_defaults and current_table is not table):
            with NodeModify(display):
                display.SetAndObserveColorNodeID(table.GetID())
                display.SetScalarRangeFlag(display.UseManualScalarRange)
                display.SetScalarRange(scalar_range)
        return table

    def _find_legend(self) -> Node | None:
        return slicer.modules.colors.logic().GetColorLegendDisplayNode(self.display)

    def _create_legend(
        self, title: str, position: tuple[float, float], size: tuple[float, float]
    ) -> Node:
        """Return a new 3D legend. `position` and `size` are fractions of the view."""
        legend = slicer.modules.colors.logic().AddDefaultColorLegendDisplayNode(self.display)
        with NodeModify(legend):
            legend.SetTitleText(title)
            legend.SetVisibility2D(False)
            legend.SetPosition(position)
            legend.SetSize(size)
            for text in (legend.GetTitleTextProperty(), legend.GetLabelTextProperty()):
                text.SetColor(palette.TEXT)
                text.SetFontFamilyToArial()
                text.SetBold(False)
                text.SetItalic(False)
                text.SetShadow(False)
        return legend


def _apply_style(display: Node, style: DisplayStyle) -> None:
    with NodeModify(display):
        display.SetVisibility(False)
        display.SetOpacity(style.opacity)
        display.SetAmbient(style.ambient)
        display.SetDiffuse(1.0 - style.ambient)
        display.SetSpecular(0.2)
        display.SetPower(30.0)
        display.SetBackfaceCulling(not style.culls_front)
        display.SetFrontfaceCulling(style.culls_front)
        display.SetBackfaceColorHSVOffset(0.0, 0.0, 0.0)
        display.SetVisibility2D(style.slice_opacity > 0)
        display.SetSliceDisplayModeToProjection()
        display.SetSliceIntersectionOpacity(style.slice_opacity)
