import subprocess
import sys


def test_replaying_and_assembling_frames_do_not_need_pyigtl():
    modules = "assembly, names, poses, readings, replay, source"
    code = f"import sys; sys.modules['pyigtl'] = None; from KSTMixerLib.tracker import {modules}"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
