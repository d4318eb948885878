import numpy as np

from KSTMixerLib.geometry.curves import compute_arc_lengths
from KSTMixerLib.model.scope_geometry import interpolate_scope_curve
from KSTMixerLib.navigation.loops import has_loop
from KSTMixerLib.recording.files import read_recording
from Testing.shared_data import get_phantom_run_paths


def make_alpha_loop():
    along = np.linspace(-2.2, 2.2, 200)
    return np.column_stack([60 * along**2, 8 * along, 45 * (along**3 - 2 * along)])


def test_a_scope_that_crosses_itself_has_a_loop():
    assert has_loop(make_alpha_loop(), compute_arc_lengths(make_alpha_loop())[-1])


def test_a_coil_on_the_table_is_no_loop():
    assert not has_loop(make_alpha_loop(), insertion_mm=250.0)


def test_a_long_arch_whose_ends_come_near_is_no_loop():
    angles = np.linspace(0, 5.4, 200)
    arch = 105 * np.column_stack([np.cos(angles), 0 * angles, np.sin(angles)])
    assert not has_loop(arch, compute_arc_lengths(arch)[-1])


def test_the_arch_of_a_real_scope_at_the_cecum_is_no_loop():
    for path in get_phantom_run_paths():
        track = read_recording(path).compute_scope_track()
        assert not has_loop(interpolate_scope_curve(track.positions[0], track.directions[0]), 750.0)
