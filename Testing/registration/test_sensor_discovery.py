from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.recording.sensor_setup import SensorSetup
from KSTMixerLib.registration.sensor_discovery import discover_sensors, reverse_sensor_order
from KSTMixerLib.simulation.phantom import make_demo_phantom
from KSTMixerLib.simulation.runs import simulate_demo_run
from Testing.navigation.tracker_frames import make_tracker_frames
from Testing.shared_data import get_phantom_run_paths

NAMES = ("Fig", "Apple", "Pear", "Lime", "Date", "Cherry")
EVEN_SPACINGS = (140.0,) * 5
OTHER_TOOLS = ("StylusToTracker", "ReferenceToTracker")


def make_curved_track(spacings=EVEN_SPACINGS, radius=160.0):
    """Return one second of a stationary scope on a shallow helix."""
    angles = -np.cumsum([0, *spacings]) / radius
    positions = radius * np.column_stack([np.cos(angles), np.sin(angles), 0.1 * angles])
    directions = np.column_stack([-np.sin(angles), np.cos(angles), np.full_like(angles, 0.1)])
    return ScopeTrack(np.arange(6) / 6, np.stack([positions] * 6), np.stack([directions] * 6))


def discover_from_defaults(frames, spacings=None):
    return discover_sensors(frames, SensorSetup(), spacings)


@given(
    st.permutations(NAMES),
    st.sets(st.sampled_from(NAMES), max_size=2),
    st.sampled_from([140.0, 200.0, 1e5]),
    st.integers(0, 1000),
)
def test_order_and_signs_are_found_under_any_names_among_other_tools(names, flipped, radius, seed):
    frames = make_tracker_frames(
        make_curved_track(radius=radius), names, flipped, OTHER_TOOLS, 12, seed
    )
    found = discover_from_defaults(frames)
    assert found.setup.names == tuple(names)
    assert set(found.setup.flipped) == flipped
    assert "+Z" in found.note
    assert "Left out: ReferenceToTracker, StylusToTracker." in found.note


@pytest.mark.parametrize(
    ("names", "spacings", "reason"),
    [
        (NAMES, (80.0, 110.0, 140.0, 150.0, 160.0), "spacings match"),
        (("ScopeTip", *NAMES[1:]), EVEN_SPACINGS, "name says so"),
        (SensorSetup().names, EVEN_SPACINGS, "named first"),
        (tuple(f"Coil{number}" for number in range(7, 13)), EVEN_SPACINGS, "lowest number"),
    ],
)
def test_spacings_and_names_take_precedence_over_axis_signs(names, spacings, reason):
    found = discover_from_defaults(
        make_tracker_frames(make_curved_track(spacings), names, flipped=names), spacings
    )
    assert found.setup == SensorSetup(names, flipped=names)
    assert reason in found.note


def test_an_undetermined_tip_end_is_reported_and_reversible():
    found = discover_from_defaults(make_tracker_frames(make_curved_track(), NAMES, NAMES[:3]))
    assert "the ends are indistinguishable" in found.note
    assert SensorSetup(NAMES, NAMES[:3]) in (found.setup, reverse_sensor_order(found.setup))


def test_the_tip_offset_and_the_reference_are_kept():
    frames = make_tracker_frames(make_curved_track(), NAMES, other_tools=["Plum"])
    setup = SensorSetup(tip_offset_mm=12.0, reference="Plum")
    assert discover_sensors(frames, setup).setup == replace(setup, names=NAMES)


def test_all_sensors_are_found_if_there_are_more_than_expected():
    names = tuple(f"EM{number}" for number in range(9))
    assert (
        discover_from_defaults(
            make_tracker_frames(make_curved_track((100.0,) * 8, 300), names)
        ).setup.names
        == names
    )


def test_a_simulated_scope_in_the_cecum_is_found():
    run = simulate_demo_run(make_demo_phantom().colon, EVEN_SPACINGS, seed=1)
    middle = run.compute_scope_track()[len(run) // 2 : len(run) // 2 + 30]
    found = discover_from_defaults(
        make_tracker_frames(middle, NAMES, ["Pear"], OTHER_TOOLS), EVEN_SPACINGS
    )
    assert found.setup == SensorSetup(NAMES, ("Pear",))


def test_every_real_run_with_six_sensors_inserted_is_found():
    tracks = [read_recording(path).compute_scope_track() for path in get_phantom_run_paths()]
    inserted = [track[track.present.all(axis=1)][:6] for track in tracks]
    found = [
        discover_from_defaults(make_tracker_frames(t, NAMES, ["Fig"], OTHER_TOOLS)).setup
        for t in inserted
        if len(t)
    ]
    assert len(found) >= 4
    assert set(found) == {SensorSetup(NAMES, ("Fig",))}


@pytest.mark.parametrize(("spacings", "other_tools"), [(None, ()), ((), ()), ((), OTHER_TOOLS)])
def test_a_single_tip_sensor_is_found(spacings, other_tools):
    frames = make_tracker_frames(make_curved_track(()), NAMES[:1], other_tools=other_tools)
    found = discover_from_defaults(frames, spacings)
    assert found.setup == SensorSetup(NAMES[:1])
    assert "axis sign" in found.note


def test_a_single_sensor_among_several_tools_must_be_named():
    frames = make_tracker_frames(make_curved_track(), NAMES)
    with pytest.raises(KSTMixerError, match="Enter that sensor's name"):
        discover_from_defaults(frames, ())
    setup = SensorSetup(("Fig",), flipped=("Fig",))
    assert discover_sensors(frames, setup, ()).setup == setup


def test_positions_in_meters_are_rejected():
    frames = make_tracker_frames(make_curved_track(), NAMES)
    for frame in frames:
        for pose in frame.poses.values():
            pose[:3, 3] /= 1000
    with pytest.raises(KSTMixerError, match="millimeters"):
        discover_from_defaults(frames)


@pytest.mark.parametrize(
    ("frames", "spacings", "reason"),
    [
        ([], None, "sees none"),
        (
            make_tracker_frames(make_curved_track(EVEN_SPACINGS[:3]), NAMES[:4]),
            EVEN_SPACINGS,
            "6 sensors are needed",
        ),
        (make_tracker_frames(make_curved_track(), NAMES), (60.0,) * 5, "as far apart"),
        (
            make_tracker_frames(make_curved_track(()), NAMES[:1], other_tools=NAMES[1:]),
            None,
            "cannot be determined",
        ),
    ],
)
def test_tools_that_do_not_form_a_scope_are_rejected(frames, spacings, reason):
    with pytest.raises(KSTMixerError, match=reason):
        discover_from_defaults(frames, spacings)
