"""The names that `KSTMixerLib` exports, and their documentation."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import KSTMixerLib
from Testing.demo_data import MODEL_PATH, get_deep_frames

PROJECT_DIRECTORY = Path(__file__).parents[1]


def test_importing_the_package_imports_no_submodule_or_numpy():
    script = (
        "import sys, KSTMixerLib; print([n for n in sys.modules if 'numpy' in n or 'KSTM' in n])"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=PROJECT_DIRECTORY)
    assert output.strip() == b"['KSTMixerLib']"


def test_an_unknown_name_raises_attribute_error():
    assert hasattr(KSTMixerLib, "predict")
    assert not hasattr(KSTMixerLib, "predicts")


@pytest.mark.parametrize("name", KSTMixerLib.__all__)
def test_each_export_documents_its_parameters_result_and_errors(name):
    export = getattr(KSTMixerLib, name)
    docstring = inspect.getdoc(export)
    assert re.search(rf"`{name}[`(]", (PROJECT_DIRECTORY / "docs/api.md").read_text())
    if export is KSTMixerLib.KSTMixerError:
        assert docstring
        return
    signature = inspect.signature(export)
    # A dataclass may document each field in a string below it.
    source = inspect.getsource(export) if inspect.isclass(export) else ""
    undocumented = [
        parameter
        for parameter in signature.parameters
        if not re.search(rf"^ +{parameter}:", docstring, re.MULTILINE)
        and not re.search(rf'^    {parameter}: .*\n    """', source, re.MULTILINE)
    ]
    assert undocumented == []
    if inspect.isfunction(export):
        assert "Raises:" in docstring
        if signature.return_annotation is not None:
            assert "Returns:" in docstring or docstring.startswith("Return ")


def test_paths_may_be_strings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = KSTMixerLib.load_model(str(MODEL_PATH))
    KSTMixerLib.save_model(model, "model.kstm")
    KSTMixerLib.write_colon(model.colon, "colon.mrk.json")
    KSTMixerLib.write_recording(get_deep_frames(3), "run.csv")
    assert KSTMixerLib.load_model("model.kstm").sensor_count == model.sensor_count
    assert len(KSTMixerLib.read_colon("colon.mrk.json").markers) == len(model.colon.markers)
    assert len(KSTMixerLib.read_recording("run.csv")) == 3
