import numpy as np

from Benchmarks.pretrained_accuracy import apply_contact_rule, main
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.training.runs import Run
from Testing.shared_data import get_data_path


def test_the_contact_rule_pulls_only_far_markers_that_the_tip_has_passed():
    markers = np.array([[40.0, 0, 300], [40, 0, 150], [10, 0, 50]])
    colon = Colon.from_centerline(np.array([[0.0, 0, 0], [0, 0, 300]]), markers=markers)
    track = ScopeTrack(np.zeros(1), np.array([[[0.0, 0, 200]]]), np.array([[[0.0, 0, 1]]]))
    run = Run("straight", track, markers[None], colon, np.empty(0), simulated=True)
    expected = [[40, 0, 300], [15, 0, 150], [10, 0, 50]]
    np.testing.assert_allclose(apply_contact_rule(run, track.present)[0], expected)


def test_the_network_outperforms_the_rest_shape_on_a_real_run(capsys):
    main([str(get_data_path("phantom-runs", "colonoscope3_modified2.dat"))])
    line = capsys.readouterr().out.splitlines()[-1].partition(": ")[2]
    errors = dict(cell.rsplit(" ", 1) for cell in line.split(", "))
    assert float(errors["markers"]) < float(errors["motionless"])
