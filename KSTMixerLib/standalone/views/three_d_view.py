"""Slicer's 3D view."""

import slicer

from KSTMixerLib.standalone.views.render_view import RenderView

_MANAGERS = (
    "vtkMRMLCameraDisplayableManager",
    "vtkMRMLViewDisplayableManager",
    "vtkMRMLModelDisplayableManager",
    "vtkMRMLOrientationMarkerDisplayableManager",
    "vtkMRMLMarkupsDisplayableManager",
    "vtkMRMLSegmentationsDisplayableManager3D",
    "vtkMRMLVolumeRenderingDisplayableManager",
    "vtkMRMLColorLegendDisplayableManager",
)


class ThreeDView(RenderView):
    def __init__(self, layout_name: str) -> None:
        super().__init__()
        application_logic = slicer.app.applicationLogic()
        self.logic = slicer.vtkMRMLViewLogic()
        self.logic.SetMRMLApplicationLogic(application_logic)
        self.logic.SetMRMLScene(slicer.mrmlScene)
        self.node = self.logic.AddViewNode(layout_name)
        self.node.SetName(f"View{layout_name}")
        self.node.SetMappedInLayout(True)
        application_logic.GetViewLogics().AddItem(self.logic)
        factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance()
        self._attach_managers(
            self.node, factory, _MANAGERS, slicer.vtkMRMLThreeDViewInteractorStyle()
        )

    def center_camera(self) -> None:
        camera = slicer.modules.cameras.logic().GetViewActiveCameraNode(self.node)
        camera.Reset(False, True, True, self.renderer)

    def render_frame(self) -> None:
        self.renderer.SetUseDepthPeeling(self.node.GetUseDepthPeeling())
        self.renderer.SetUseDepthPeelingForVolumes(self.node.GetUseDepthPeeling())
        super().render_frame()
