"""Adapts a model to the current colon's pose and rest shape, and to a recording's layout."""

from dataclasses import replace

import numpy as np

from KSTMixerLib.anatomy.markers import distribute_markers_evenly
from KSTMixerLib.anatomy.matching import match_colons
from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.model.pretrained.pretrained_model import Model, PretrainedModel
from KSTMixerLib.recording.recording import RecordingHeader

_UNMOVED_TOLERANCE_MM = 0.05
_EVEN_SPACING_TOLERANCE_MM = 4.0
_ALIGNMENT_TOLERANCE_MM = 10.0


def adapt_model(model: Model, current: Colon) -> Model:
    """Return `model` for the `current` colon. A trained model refuses another colon."""
    if isinstance(model, PretrainedModel) and model.correction is None:
        return replace(model, colon=current)
    if _are_points_close(model.colon.markers, current.markers, _UNMOVED_TOLERANCE_MM):
        return replace(model, colon=current)
    moved = model.apply_transform(match_colons(model.colon, current).trained_to_current)
    even = distribute_markers_evenly(current, len(current.markers))
    if _are_points_close(even.markers, current.markers, _EVEN_SPACING_TOLERANCE_MM):
        return moved.adapt_to_rest_shape(_transfer_markers(moved.colon, current))
    if len(current.markers) != len(model.colon.markers):
        raise KSTMixerError(
            f"The model has {len(model.colon.markers)} markers and this colon has "
            f"{len(current.markers)}. Place the model's markers, or train a model for these."
        )
    return moved.adapt_to_rest_shape(current)


def adapt_to_layout(model: Model, header: RecordingHeader) -> Model:
    """Return `model` with the recording's spacings, unless its own are fixed or explicit."""
    if isinstance(model, PretrainedModel) and (model.spacings_mm is None or not model.is_explicit):
        spacings_mm = header.spacings_mm
        if spacings_mm is not None and len(spacings_mm) + 1 >= len(header.sensors.names):
            return replace(model, spacings_mm=spacings_mm)
    return model


def adapt_to_recording(model: Model, header: RecordingHeader) -> Model:
    """Return `model` for the recording's layout and, if it was traced, its colon.

    An untraced rest shape may be the run's own ground truth, so it is used only on request.
    """
    model = adapt_to_layout(model, header)
    if isinstance(model, PretrainedModel) and model.is_explicit:
        return model
    return adapt_model(model, header.colon) if header.colon and header.colon.traced else model


def are_centerlines_aligned(first: Colon, second: Colon) -> bool:
    """Return whether points marked beside one centerline are valid for the other."""
    points = second.interpolate_centerline(second.marker_arcs_mm)
    return bool(curves.project_points(first.centerline, points)[1].max() < _ALIGNMENT_TOLERANCE_MM)


def _are_points_close(first: Floats, second: Floats, tolerance_mm: float) -> bool:
    return first.shape == second.shape and np.allclose(first, second, rtol=0, atol=tolerance_mm)


def _transfer_markers(trained: Colon, current: Colon) -> Colon:
    """Return `current` with the markers of `trained`, at the same fractions of its length."""
    arcs = trained.marker_arcs_mm * current.length_mm / trained.length_mm
    offsets = trained.markers - trained.interpolate_centerline(trained.marker_arcs_mm)
    markers = current.interpolate_centerline(arcs) + offsets
    return replace(current, markers=markers, marker_arcs_mm=arcs)
