import io
import json
import tracemalloc
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.model.description import describe_accuracy, get_model_metadata
from KSTMixerLib.model.model_file import deserialize_model, load_model, save_model, serialize_model
from KSTMixerLib.model.pretrained.pretrained_model import load_pretrained_model
from KSTMixerLib.model.shape_model import Calibration
from KSTMixerLib.navigation.estimator import Estimator, predict
from Testing.evaluation.hairpin_runs import COLON, make_hairpin_run
from Testing.model.small_models import VERSION_2_PATH, make_random_model, read_members
from Testing.training.sample_runs import select_sensors

MODEL = make_random_model()
CONTENT = serialize_model(MODEL)
MEMBERS = read_members(CONTENT)
CONTENTS = {1: CONTENT, 2: VERSION_2_PATH.read_bytes()}
RUN = make_hairpin_run(9)[::12]
FUZZ_VALUES = [None, True, -1, 0, 10**12, float("nan"), "x", [], [10**9], {}]


def repack_members(changes, compression=zipfile.ZIP_STORED, members=MEMBERS):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", compression) as archive:
        for name, member in (members | changes).items():
            if member is not None:
                archive.writestr(name, member)
    return content.getvalue()


def set_description_value(keys, value, members=MEMBERS):
    description = parent = json.loads(members["model.json"])
    for key in keys[:-1]:
        parent = parent[key]
    parent[keys[-1]] = value
    return repack_members({"model.json": json.dumps(description)}, members=members)


def encode_npy(values):
    content = io.BytesIO()
    np.save(content, values)
    return content.getvalue()


@pytest.mark.parametrize("relative", [True, False])
def test_a_loaded_model_gives_the_same_estimates(tmp_path, relative):
    model, path = make_random_model(relative), tmp_path / "Modell ä.kstm"
    save_model(model, str(path))
    loaded = load_model(str(path))
    assert get_model_metadata(loaded) == get_model_metadata(model)
    assert serialize_model(loaded) == path.read_bytes()
    for adapt in (lambda m: m, lambda m: m.adapt_to_rest_shape(make_hairpin_run(1).header.colon)):
        actual, expected = predict(adapt(loaded), RUN), predict(adapt(model), RUN)
        np.testing.assert_allclose(actual.markers, expected.markers, atol=1e-3)
        np.testing.assert_allclose(actual.radii_mm, expected.radii_mm, atol=1e-3)


@pytest.mark.parametrize("spacings_mm", [None, (200.0, 200.0, 200.0)])
def test_an_uncorrected_pretrained_model_is_saved(spacings_mm):
    model = load_pretrained_model(COLON, spacings_mm)
    loaded = deserialize_model(serialize_model(model), "m.kstm")
    assert (loaded.spacings_mm, loaded.correction) == (spacings_mm, None)
    assert get_model_metadata(loaded) == get_model_metadata(model)
    np.testing.assert_allclose(predict(loaded, RUN).markers, predict(model, RUN).markers, atol=0.01)


def test_the_layout_of_version_1_stays_as_documented():
    arrays = {
        "lookup": "sensors directions markers scope_spread_mm",
        "coding": "origin position_axes direction_axes marker_axes",
        "linear_path": "kernels stand_ins",
        "rest_response": "reference markers gains",
        "calibration": "radii_mm",
        "rest_calibration": "radii_mm",
    }
    keys = {
        "coding": "relative length_unit_mm",
        "calibration": "network_gain linear_gain error_mm simulated",
        "provenance": "preset seed real_runs simulated_runs frames kstmixer_version",
        "architecture": "sensor_slots markers channels blocks token_units channel_units "
        "length_units head_units linear_head",
    }
    expected = {f"{part}/{name}.npy" for part, names in arrays.items() for name in names.split()}
    assert {name for name in MEMBERS if "weights/" not in name} == {"model.json", *expected}
    description = json.loads(MEMBERS["model.json"])
    assert {part: " ".join(description[part]) for part in keys} == keys


def test_a_model_too_large_to_load_is_not_saved(monkeypatch):
    monkeypatch.setattr("KSTMixerLib.model.model_file.MAX_MODEL_BYTES", len(CONTENT) - 1)
    with pytest.raises(KSTMixerError, match="too large"):
        serialize_model(MODEL)


def test_a_model_without_radii_stays_without():
    content = serialize_model(replace(MODEL, calibration=Calibration()))
    assert deserialize_model(content, "m.kstm").calibration.radii_mm is None


def test_a_model_that_was_zipped_again_still_loads():
    loaded = deserialize_model(repack_members({}, zipfile.ZIP_DEFLATED), "m.kstm")
    assert serialize_model(loaded) == CONTENT


def test_a_look_up_alone_is_not_saved(tmp_path):
    with pytest.raises(KSTMixerError, match="trained KST-Mixer"):
        save_model(replace(MODEL, network=None), tmp_path / "m.kstm")
    assert not list(tmp_path.iterdir())


def test_a_newer_version_is_refused_as_such():
    with pytest.raises(KSTMixerError, match=r"^m\.kstm was saved by a newer"):
        deserialize_model(set_description_value(["format_version"], 3), "m.kstm")


DAMAGED = {
    "text": b"time_s,m01_r",
    "cut short": CONTENT[: len(CONTENT) // 2],
    "changed bytes": CONTENT.replace(MEMBERS["coding/marker_axes.npy"][-36:], b"\1" * 36),
    "missing weights": repack_members({"weights/patch.bias.npy": None}),
    "wrong shape": repack_members({"coding/origin.npy": encode_npy(np.zeros((3, 1), "f4"))}),
    "not a number": repack_members({"coding/origin.npy": encode_npy(np.full(3, np.nan, "f4"))}),
    "pickle": repack_members({"coding/origin.npy": encode_npy(np.array([1, 2, None]))}),
    "text for a number": set_description_value(["calibration", "network_gain"], "1"),
    "number for a table": set_description_value(["calibration", "radii_mm"], 3.0),
    "other sensor count": set_description_value(["spacings_mm"], [100.0]),
    "other rate": set_description_value(["sampling", "rate_hz"], 30.0),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_damage_is_refused_in_one_line(damage):
    with pytest.raises(KSTMixerError, match=r"\Am\.kstm is damaged.*again\.\Z"):
        deserialize_model(DAMAGED[damage], "m.kstm")


def test_sizes_that_a_file_only_declares_are_never_allocated():
    huge = MEMBERS["coding/origin.npy"].replace(b"(3,), }" + b" " * 8, b"(900000000,), }")
    assert huge != MEMBERS["coding/origin.npy"]
    contents = [repack_members({"coding/origin.npy": huge})]
    contents += [
        set_description_value(["architecture", key], 10**9) for key in ("channels", "blocks")
    ]
    contents += [set_description_value(["architecture", "head_units"], [10**9])]
    tracemalloc.start()
    try:
        for content in contents:
            with pytest.raises(KSTMixerError, match="damaged"):
                deserialize_model(content, "m.kstm")
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def is_accepted(content):
    """Return whether `content` loads; assert that an accepted model gives finite estimates."""
    try:
        model = deserialize_model(content, "m.kstm")
    except KSTMixerError:
        return False
    json.dumps([get_model_metadata(model), describe_accuracy(model)], allow_nan=False)
    track = select_sensors(RUN, model.sensor_count or 4).compute_scope_track()
    estimates = Estimator(model.adapt_to_rest_shape(model.colon), 0.0).process(track)
    assert np.isfinite(estimates.markers).all()
    return True


@pytest.mark.parametrize("version", [1, 2])
def test_a_description_value_is_accepted_only_if_estimates_are_finite(version):
    members, accepted = read_members(CONTENTS[version]), {}
    for key, entry in json.loads(members["model.json"]).items():
        names = entry if isinstance(entry, dict) else ()
        for keys in [(key,), *((key, name) for name in names)]:
            accepted[keys] = [
                value
                for value in FUZZ_VALUES
                if is_accepted(set_description_value(keys, value, members))
            ]
    assert accepted["provenance", "seed"] == [0, 10**12]
    assert accepted["provenance", "preset"] == ["x"]
    assert accepted["architecture", "channels"] == accepted["colon", "markers"] == []


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
@pytest.mark.parametrize("version", [1, 2])
def test_random_bytes_in_headers_are_accepted_only_if_estimates_are_finite(version):
    content, members = CONTENTS[version], read_members(CONTENTS[version])
    random = np.random.default_rng(0)

    def corrupt_bytes(content, start, end):
        changed = np.frombuffer(content, np.uint8).copy()
        changed[random.integers(start, end, 2)] = random.integers(0, 256, 2)
        return changed.tobytes()

    assert is_accepted(repack_members({}, members=members))
    directory_start, accepted_counts = content.index(b"PK\1\2"), np.zeros(2)
    for name in random.choice(list(members), 100):
        accepted_counts += [
            is_accepted(corrupt_bytes(content, directory_start, len(content))),
            is_accepted(
                repack_members({name: corrupt_bytes(members[name], 0, 75)}, members=members)
            ),
        ]
    # The directory has fields that no reader uses, such as dates; an array's header has none.
    assert 0 < accepted_counts[0] < 100
    assert accepted_counts[1] < 10
