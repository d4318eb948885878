"""Runs in CT coordinates, each with the pretrained model of its colon."""

from KSTMixerLib import load_pretrained_model, read_recording, simulate_runs
from KSTMixerLib.simulation.phantom import make_demo_phantom
from Testing.shared_data import get_phantom_run_paths


def load_cases():
    """Return lists of (model, track) under `Real` and `Simulated`; the network has seen none."""
    runs_by_source = {
        "Real": map(read_recording, get_phantom_run_paths()),
        "Simulated": simulate_runs(make_demo_phantom().colon, 12, seed=77),
    }
    return {
        source: [
            (
                load_pretrained_model(run.header.colon, run.header.spacings_mm),
                run.compute_scope_track(),
            )
            for run in runs
        ]
        for source, runs in runs_by_source.items()
    }
