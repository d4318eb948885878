"""Creates and inspects nodes through MRML, as another module would."""

from vtkmodules.util.numpy_support import vtk_to_numpy

from KSTMixerLib.scene.transforms import write_matrix


def add_transform(scene, matrix, name="Transform"):
    node = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode", name)
    write_matrix(node, matrix)
    return node


def get_model_points(scene, name):
    return vtk_to_numpy(scene.GetFirstNodeByName(name).GetPolyData().GetPoints().GetData())


def get_display_node(scene, name):
    return scene.GetFirstNodeByName(name).GetDisplayNode()


def is_shown_in_3d(scene, name):
    display = get_display_node(scene, name)
    return bool(display.GetVisibility() and display.GetVisibility3D())
