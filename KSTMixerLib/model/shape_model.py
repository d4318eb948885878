"""A model of one colon and one sensor layout: a look-up by insertion length and a network."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.model.feature_encoder import FeatureEncoder
from KSTMixerLib.model.insertion import InsertionLengthEstimator
from KSTMixerLib.model.linear_residual import LinearResidualModel
from KSTMixerLib.model.lookup import LengthLookup, RestResponse

Network = Callable[[Floats], Floats]
"""Maps windows (B, WINDOW_FRAMES, F) to outputs (B, M, 3), in the `FeatureEncoder`'s units."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """Gains and errors from held-out runs. A model without any has the defaults."""

    network_gain: float = 1.0
    """The factor of the network's outputs."""
    linear_gain: float = 0.0
    """The factor of the linear residual's outputs."""
    radii_mm: Floats | None = None
    """(G, M) the 90th percentile of the held-out error, by insertion length."""
    error_mm: float | None = None
    """Mean distance of held-out markers from the truth."""
    simulated: bool = False
    """Whether the held-out runs were simulated."""


@dataclass(frozen=True)
class Provenance:
    preset: str = ""
    seed: int = 0
    real_runs: tuple[str, ...] = ()
    simulated_runs: int = 0
    frames: int = 0
    kstmixer_version: str = ""


@dataclass(frozen=True, eq=False)
class ShapeModel:
    colon: Colon
    spacings_mm: tuple[float, ...]
    """Along the scope, from each sensor to the next."""
    min_chord_ratio: float
    """The minimum chord between neighboring sensors in training, over their spacing."""
    lookup: LengthLookup
    encoder: FeatureEncoder
    rest_response: RestResponse
    network: Network | None = None
    """Without a network, the estimate is the look-up."""
    linear_residual: LinearResidualModel | None = None
    calibration: Calibration = field(default_factory=Calibration)
    rest_calibration: Calibration = field(default_factory=Calibration)
    """Replaces `calibration` when the model is adapted to the current rest shape."""
    provenance: Provenance = field(default_factory=Provenance)

    @property
    def sensor_count(self) -> int:
        return len(self.spacings_mm) + 1

    @cached_property
    def insertion_estimator(self) -> InsertionLengthEstimator:
        return InsertionLengthEstimator(self.colon, self.spacings_mm)

    def predict_markers(self, windows: Floats, lengths_mm: Floats) -> Floats:
        """Return the markers (T, M, 3) for `windows` of features and `lengths_mm` (T,)."""
        lookup_markers = self.lookup.interpolate_markers(lengths_mm)
        if self.network is None:
            return lookup_markers
        outputs = self.calibration.network_gain * np.asarray(self.network(windows))
        if self.linear_residual is not None:
            linear = self.linear_residual(
                windows[:, 0], lengths_mm, self.insertion_estimator.offsets_mm
            )
            outputs = outputs + self.calibration.linear_gain * linear
        return self.encoder.decode_markers(outputs, lookup_markers)

    def adapt_to_rest_shape(self, colon: Colon) -> Self:
        """Return the model for `colon`, the current rest shape of the same phantom and markers."""
        markers = self.rest_response.compute_lookup_markers(colon.markers)
        return replace(
            self,
            colon=colon,
            lookup=replace(self.lookup, markers=markers),
            calibration=self.rest_calibration,
        )

    def apply_transform(self, old_to_new: Floats) -> Self:
        """Return the model for its colon after the rigid transform `old_to_new` (4, 4)."""
        return replace(
            self,
            colon=self.colon.apply_transform(old_to_new),
            lookup=self.lookup.apply_transform(old_to_new),
            encoder=self.encoder.apply_transform(old_to_new),
            rest_response=self.rest_response.apply_transform(old_to_new),
        )
