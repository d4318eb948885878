import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.scene.embedded_model import embed_model, get_embedded_model


@pytest.mark.parametrize("size", [20, 3_000_000])
def test_model_round_trips_through_two_saved_scenes(store, reopen_scene, size):
    content = np.random.default_rng(0).bytes(size)
    embed_model(store, "phantom é.kstmodel", content)
    reopen_scene()
    reopen_scene()
    model = get_embedded_model(store)
    assert (model.name, model.read_content()) == ("phantom é.kstmodel", content)


def test_a_second_model_replaces_the_first(scene, store, reopen_scene):
    embed_model(store, "first", b"1" * 999)
    first_digest = get_embedded_model(store).digest
    reopen_scene()
    embed_model(store, "second", b"2" * 999)
    reopen_scene()
    assert get_embedded_model(store).digest != first_digest
    assert get_embedded_model(store).read_content() == b"2" * 999
    assert scene.GetNumberOfNodesByClass("vtkMRMLTextNode") == 1


@pytest.mark.parametrize("text", ["AAAA", "é", "A"])
def test_modified_model_text_is_rejected(store, text):
    embed_model(store, "model", b"weights")
    get_embedded_model(store).node.SetText(text)
    with pytest.raises(KSTMixerError, match="damaged"):
        get_embedded_model(store).read_content()


def test_removing_the_node_removes_the_model(scene, store):
    embed_model(store, "model", b"weights")
    store.scene.RemoveNode(get_embedded_model(store).node)
    assert get_embedded_model(store) is None
    assert scene.GetNumberOfNodesByClass("vtkMRMLTextNode") == 0
