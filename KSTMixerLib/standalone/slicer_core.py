"""Creates a scene and Slicer's logics, and connects them as the desktop does at startup."""

from pathlib import Path

import slicer
from vtkmodules.vtkCommonCore import vtkCollection

_MODULE_LOGICS = {
    "Colors": slicer.vtkSlicerColorLogic,
    "Cameras": slicer.vtkSlicerCamerasModuleLogic,
    "SubjectHierarchy": slicer.vtkSlicerSubjectHierarchyModuleLogic,
    "Transforms": slicer.vtkSlicerTransformLogic,
    "Volumes": slicer.vtkSlicerVolumesLogic,
    "Models": slicer.vtkSlicerModelsLogic,
    "Markups": slicer.vtkSlicerMarkupsLogic,
    "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic,
    "Sequences": slicer.vtkSlicerSequencesLogic,
    "VolumeRendering": slicer.vtkSlicerVolumeRenderingLogic,
}


class SlicerCore:
    def __init__(self, temporary_directory: Path) -> None:
        self.scene = slicer.vtkMRMLScene()
        self.scene.AddNewNodeByClass("vtkMRMLCrosshairNode").SetCrosshairName("default")
        layout = slicer.vtkMRMLLayoutNode()
        layout.SetSingletonTag("vtkMRMLLayoutNode")
        self.scene.AddNode(layout)
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(self.scene)

        self.application_logic = slicer.vtkSlicerApplicationLogic()
        self.application_logic.SetMRMLScene(self.scene)
        self.application_logic.SetTemporaryPath(str(temporary_directory))
        # slicer-core has no shared files, but the color logic requires this directory.
        self.application_logic.SetHomeDirectory(str(temporary_directory))
        self.application_logic.SetShareDirectory("share")
        (temporary_directory / "share" / "ColorFiles").mkdir(parents=True)
        self.application_logic.SetSliceLogics(vtkCollection())
        self.application_logic.SetViewLogics(vtkCollection())

        # Scene bundles are unpacked into this logic's cache.
        self._remote_io = slicer.vtkMRMLRemoteIOLogic()
        self._remote_io.SetMRMLScene(self.scene)
        self._remote_io.GetCacheManager().SetRemoteCacheDirectory(
            str(temporary_directory / "cache")
        )
        self._remote_io.AddDataIOToScene()

        self.module_logics = {name: logic() for name, logic in _MODULE_LOGICS.items()}
        for name, logic in self.module_logics.items():
            logic.SetMRMLApplicationLogic(self.application_logic)
            self.application_logic.SetModuleLogic(name, logic)
            logic.SetMRMLScene(self.scene)
        self.scene.AddNode(_create_default_scalar_table())


def _create_default_scalar_table() -> slicer.vtkMRMLColorTableNode:
    """Return a table with the ID that Slicer assigns to every new mesh that has scalars.

    The desktop reads Viridis from a file that slicer-core lacks; this is a gray ramp.
    """
    table = slicer.vtkMRMLColorTableNode()
    table.SetTypeToGrey()
    table.SetName("Viridis")
    table.SetSingletonTag("FileViridis.txt")
    table.SaveWithSceneOff()
    return table
