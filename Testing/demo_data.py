"""Two models of the demo's phantom, and a run in it that neither has seen."""

from functools import cache
from pathlib import Path

from KSTMixerLib.model.model_file import load_model
from KSTMixerLib.model.pretrained.pretrained_model import load_pretrained_model
from KSTMixerLib.simulation.runs import simulate_demo_run

MODEL_PATH = Path(__file__).parent / "panel" / "version_1" / "demo.kstm"


@cache
def load_demo_model():
    """Return the version 1 model, which belongs to this colon and layout."""
    return load_model(MODEL_PATH)


@cache
def get_pretrained_model():
    return load_pretrained_model(load_demo_model().colon, load_demo_model().spacings_mm)


@cache
def simulate_held_out_run():
    """Return an insertion and a withdrawal at 30 Hz."""
    return simulate_demo_run(load_demo_model().colon, load_demo_model().spacings_mm, seed=7)


def get_deep_frames(frames=90):
    """Return part of the insertion, with the tip in the transverse colon."""
    start = len(simulate_held_out_run()) // 3
    return simulate_held_out_run()[start : start + frames]
