"""The module's entry classes for 3D Slicer. They import KSTMixerLib on first use."""

import sys
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

# Once installed, this file is beside Resources and KSTMixerLib; in a checkout, one level below.
_DIRECTORY = Path(__file__).resolve().parent
_ROOT = _DIRECTORY if (_DIRECTORY / "KSTMixerLib").is_dir() else _DIRECTORY.parent
if (_ROOT / "KSTMixerLib").is_dir() and str(_ROOT) not in sys.path:
    sys.path.insert(0, str(_ROOT))


class KSTMixer(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "KSTMixer"
        parent.categories = [translate("qSlicerAbstractCoreModule", "IGT")]
        # Slicer unloads these after this module, whose cleanup still uses them.
        parent.dependencies = ["Cameras", "Colors", "Markups", "Sequences"]
        parent.contributors = ["The KSTMixer contributors"]
        parent.icon = qt.QIcon(str(_ROOT / "Resources" / "Icons" / "KSTMixer.png"))
        parent.helpText = _(
            "Estimates how a colon is deformed from the shape of a tracked colonoscope, draws it "
            "over the CT, and shows where on the CT the tip is. For research only: this is not a "
            "medical device."
        )
        parent.acknowledgementText = _(
            "Implements the Kinematic Spatio-Temporal data Mixer (KST-Mixer) of Oda et al."
        )


class KSTMixerWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from KSTMixerLib.panel.module_panel import ModulePanel
        from KSTMixerLib.panel.slicer_logic import KSTMixerLogic

        super().setup()
        self.logic = KSTMixerLogic()
        self.panel = ModulePanel(self.layout, self.logic)
        if self.parent.isEntered:  # After a reload, Slicer does not call enter().
            self.enter()

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        if hasattr(self, "logic"):  # Reload must still work after setup() has failed.
            self.logic.close()

    def onReload(self) -> None:
        """Remove the library from `sys.modules` first, because Slicer reloads only this file."""
        for name in [name for name in sys.modules if name.partition(".")[0] == "KSTMixerLib"]:
            del sys.modules[name]
        super().onReload()


class KSTMixerTest(ScriptedLoadableModuleTest):
    def test_demo_is_tracked(self) -> None:
        from KSTMixerLib.panel.self_test import run_self_test

        run_self_test(slicer.util.getModuleLogic("KSTMixer"))


def __getattr__(name: str) -> Any:
    """Import `KSTMixerLogic` on first use, so that Slicer's startup loads none of the library."""
    if name != "KSTMixerLogic":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from KSTMixerLib.panel.slicer_logic import KSTMixerLogic

    return KSTMixerLogic
