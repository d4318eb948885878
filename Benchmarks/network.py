"""Each network on one frame: in NumPy, and with the same weights under TensorFlow."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from Benchmarks.inputs import LONG_COLON_MM, simulate_tracker_run
from Benchmarks.measurement import Measurement
from Benchmarks.timing import time_interleaved_calls
from Benchmarks.workload import Workload
from KSTMixerLib import load_pretrained_model
from KSTMixerLib.model.mixer import Mixer
from KSTMixerLib.model.pretrained.features import compute_inputs
from KSTMixerLib.model.pretrained.history import HistoryBuffer
from KSTMixerLib.model.pretrained.network import StationMixer
from KSTMixerLib.model.windows import WINDOW_FRAMES
from KSTMixerLib.training.backend import keras, tf
from KSTMixerLib.training.recipe import PAPER
from KSTMixerLib.training.trainer import initialize_weights

_MIN_SPEEDUPS = {"tf.function": 2.0, "Keras predict": 100.0}

type Variants = dict[str, Callable[[], Any]]


def measure_station_mixer(workload: Workload) -> Iterator[Measurement]:
    """Time the pretrained network, with the tip halfway along each of two colons."""
    for length_mm in (None, LONG_COLON_MM):
        run = simulate_tracker_run(length_mm)
        colon, spacings_mm = run.header.colon, run.header.spacings_mm
        assert colon is not None and spacings_mm is not None
        model, track = load_pretrained_model(colon), run.compute_scope_track()
        buffer, index = HistoryBuffer(len(spacings_mm) + 1), len(run) // 4
        buffer.append_frames(track[:index])
        history = buffer.append_frames(track[index : index + 1])
        inputs = compute_inputs(model.stations, history, np.cumsum([0.0, *spacings_mm])[None])
        constants = {name: tf.constant(values) for name, values in model.weights.items()}
        graph_network = StationMixer(constants, len(colon.station_arcs_mm), keras.ops)
        variants = _make_variants(model.network, graph_network, inputs)
        yield from _compare_variants(f"{colon.length_mm / 1000:.1f} m colon", variants, workload)


def measure_paper_mixer(workload: Workload) -> Iterator[Measurement]:
    """Time the paper's network. Its weights are random, which does not change the time."""
    random, architecture = np.random.default_rng(0), PAPER.architecture
    weights = initialize_weights(architecture, random)
    window = random.random((1, WINDOW_FRAMES, architecture.features), np.float32)
    constants = {name: tf.constant(values) for name, values in weights.items()}
    graph_network = Mixer(architecture, constants, keras.ops)
    layer = keras.layers.Lambda(graph_network.__call__, output_shape=(architecture.markers, 3))
    keras_model = keras.Sequential([keras.Input(window.shape[1:]), layer])
    variants = _make_variants(Mixer(architecture, weights), graph_network, window)
    variants["Keras predict"] = partial(keras_model.predict, window, verbose=0)
    yield from _compare_variants("The paper's network", variants, workload)


def _make_variants(numpy_network: Any, graph_network: Any, inputs: Any) -> Variants:
    """Return each backend's function of `inputs`. TensorFlow may constant-fold the weights."""

    def run_graph(graph: Any) -> Any:
        outputs = graph(inputs)
        return [each.numpy() for each in outputs] if isinstance(outputs, tuple) else outputs.numpy()

    trace = partial(tf.function, graph_network.__call__, autograph=False)
    return {
        "NumPy": partial(numpy_network, inputs),
        "tf.function": partial(run_graph, trace()),
        "tf.function with XLA": partial(run_graph, trace(jit_compile=True)),
    }


def _compare_variants(label: str, variants: Variants, workload: Workload) -> Iterator[Measurement]:
    """Check that all variants give NumPy's outputs, then yield their times and NumPy's speedups."""
    for name, variant in variants.items():
        for actual, expected in zip(variant(), variants["NumPy"](), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-2, err_msg=name)
    times_ms = time_interleaved_calls(variants, workload.round_count)
    for name, time_ms in times_ms.items():
        yield Measurement(f"{label}: {name}", time_ms, "ms")
    numpy_ms = times_ms.pop("NumPy")
    for name, time_ms in times_ms.items():
        minimum = _MIN_SPEEDUPS.get(name)
        yield Measurement(f"{label}: speedup over {name}", time_ms / numpy_ms, "x", minimum=minimum)
