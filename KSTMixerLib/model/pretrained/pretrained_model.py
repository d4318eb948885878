"""The pretrained network, bound to one colon and one sensor layout."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.model.pretrained.correction import PhantomCorrection
from KSTMixerLib.model.pretrained.network import StationMixer
from KSTMixerLib.model.pretrained.stations import Stations
from KSTMixerLib.model.pretrained.weights import Weights, load_bundled_weights
from KSTMixerLib.model.shape_model import Provenance, ShapeModel
from KSTMixerLib.recording.scope_layout import validate_spacings

PRETRAINED_NAME = "pretrained"
"""Selects the bundled network wherever a model file is accepted."""


@dataclass(frozen=True, eq=False)
class PretrainedModel:
    colon: Colon
    spacings_mm: tuple[float, ...] | None
    """Along the scope, from each sensor to the next; None measures them from the stream."""
    weights: Weights = field(default_factory=load_bundled_weights)
    correction: PhantomCorrection | None = None
    """Fitted by `train_model` to one phantom's ground truth; it holds only for `weights`."""
    provenance: Provenance = field(default=Provenance(preset=PRETRAINED_NAME))
    is_explicit: bool = False
    """Whether a caller chose `colon` and any `spacings_mm`, so a recording replaces neither."""

    @property
    def sensor_count(self) -> int | None:
        return None if self.spacings_mm is None else len(self.spacings_mm) + 1

    @cached_property
    def stations(self) -> Stations:
        return Stations.from_colon(self.colon)

    @cached_property
    def network(self) -> StationMixer:
        return StationMixer(self.weights, len(self.colon.station_arcs_mm))

    def adapt_to_rest_shape(self, colon: Colon) -> Self:
        """Return the model for `colon`, the current rest shape of the same phantom and markers."""
        correction = self.correction and replace(self.correction, table=self.correction.rest_table)
        return replace(self, colon=colon, correction=correction)

    def apply_transform(self, old_to_new: Floats) -> Self:
        """Return the model for its colon after the rigid transform `old_to_new` (4, 4)."""
        correction = self.correction and self.correction.apply_transform(old_to_new)
        return replace(self, colon=self.colon.apply_transform(old_to_new), correction=correction)


type Model = ShapeModel | PretrainedModel


def load_pretrained_model(
    colon: Colon, spacings_mm: Sequence[float] | None = None
) -> PretrainedModel:
    """Return the bundled network as a model of `colon`. Nothing is trained.

    Args:
        colon: The rest shape, in millimeters RAS.
        spacings_mm: The distance along the scope from each sensor to the next, tip first; empty
            for a single sensor. By default a recording's own spacings are used, and those of a
            stream are measured.

    Raises:
        KSTMixerError: If there are over 64 sensors, or a spacing is not 10 to 5,000 mm.
    """
    spacings = None if spacings_mm is None else validate_spacings(spacings_mm)
    return PretrainedModel(colon, spacings, is_explicit=True)
