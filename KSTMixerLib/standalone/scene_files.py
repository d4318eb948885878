"""Opens a CT, and opens and saves the scene as a Slicer data bundle (.mrb)."""

import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import slicer

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import write_atomically
from KSTMixerLib.scene.volumes import load_volume_node, show_ct


def open_ct(path: Path) -> Any:
    """Load a volume file, or the DICOM series that a file belongs to, and show it in the slices."""
    volume = load_volume_node(slicer.mrmlScene, path)
    show_ct(volume)
    return volume


def open_scene(path: Path) -> None:
    """Replace the scene by the bundle at `path`. A file of another type leaves it unchanged."""
    if not (_is_scene_bundle(path) and slicer.mrmlScene.ReadFromMRB(str(path), True)):
        raise KSTMixerError(f"Cannot read {path} as a scene. Choose a .mrb file saved by Slicer.")


def save_scene(path: Path) -> None:
    if path.is_file() and path.stat().st_size and not _is_scene_bundle(path):
        raise KSTMixerError(f"{path} already exists and is not a scene. Choose another file name.")
    # Slicer names the bundle's contents after the file, and fails on a name that begins with a dot.
    with tempfile.TemporaryDirectory(dir=slicer.app.temporaryPath) as directory:
        bundle = Path(directory, "Scene.mrb")
        if not slicer.mrmlScene.WriteToMRB(str(bundle)):
            raise KSTMixerError(f"Cannot pack the scene. Check that {directory} has free space.")
        with write_atomically(path) as temporary_path:
            shutil.copyfile(bundle, temporary_path)


def _is_scene_bundle(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as bundle:
            return any(name.endswith(".mrml") for name in bundle.namelist())
    except (OSError, zipfile.BadZipFile):
        return False
