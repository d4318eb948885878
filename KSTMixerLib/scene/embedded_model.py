"""Embeds the model file in the scene, so that a saved scene is self-contained."""

import base64
import hashlib
from dataclasses import dataclass

from slicer.util import NodeModify

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.scene.nodes import Node
from KSTMixerLib.scene.settings import Role, SettingsStore

_NAME = "KSTMixer.FileName"
_DIGEST = "KSTMixer.SHA256"


@dataclass(frozen=True)
class EmbeddedModel:
    name: str
    digest: str
    """SHA-256 of the model file, to detect a change without decoding the node's text."""
    node: Node

    def read_content(self) -> bytes:
        try:
            content = base64.b64decode(self.node.GetText())
        except (TypeError, ValueError):
            content = b""
        if hashlib.sha256(content).hexdigest() != self.digest:
            raise KSTMixerError(
                f"The scene's copy of the model {self.name} is damaged. Load the model file again."
            )
        return content


def embed_model(store: SettingsStore, name: str, content: bytes) -> None:
    # A long text node is saved as a file of its own, which keeps the scene's XML quick to parse.
    node = store.get_output_node(Role.MODEL, "vtkMRMLTextNode", "KSTMixer model")
    with NodeModify(node):
        node.SetText(base64.encodebytes(content).decode("ascii"))
        node.SetAttribute(_NAME, name)
        node.SetAttribute(_DIGEST, hashlib.sha256(content).hexdigest())
    with NodeModify(store.parameter_node):
        store.set_node(Role.MODEL, node)
        store.parameter_node.Modified()


def get_embedded_model(store: SettingsStore) -> EmbeddedModel | None:
    node = store.get_node(Role.MODEL)
    if node is None:
        return None
    return EmbeddedModel(node.GetAttribute(_NAME), node.GetAttribute(_DIGEST), node)
