"""Ground truth: the error against it, its plausibility, and the review of flagged frames."""

import math

import numpy as np
from slicer.i18n import tr as _

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.logic.playback import TruthReview
from KSTMixerLib.panel import colors
from KSTMixerLib.panel.plots import paint_error_plot
from KSTMixerLib.panel.sections.section import Section, show_text
from KSTMixerLib.scene.settings import Role


class TruthSection(Section):
    UI_NAME = "truth"

    def set_up_widgets(self) -> None:
        ui = self.ui
        self._review: TruthReview | None = None
        ui.warning.styleSheet = colors.format_banner_style(colors.CAUTION)
        self.bind_node(ui.cameraToCt, Role.CAMERA_TO_CT)
        self.connect_signal(ui.previousFlag.clicked, lambda: self._seek_flag(forward=False))
        self.connect_signal(ui.nextFlag.clicked, lambda: self._seek_flag(forward=True))
        self.connect_signal(ui.saveCopy.clicked, self._save_corrections)

    def show_state(self) -> None:
        ui, tracking, playback = self.ui, self.logic.tracking, self.logic.playback
        self._update_review()
        warning = self.logic.get_truth_error()
        show_text(ui.warning, warning)
        summary = [_("check the markers")] if warning else []
        if tracking is not None and not math.isnan(tracking.error_mm):
            summary.insert(0, _("error {error} mm").format(error=f"{tracking.error_mm:.1f}"))
        self.set_header_summary(", ".join(summary))
        if ui.section.collapsed:
            return
        ui.plot.visible = tracking is not None and bool(tracking.errors)
        if tracking is not None and tracking.errors:
            paint_error_plot(ui.plot, np.array(tracking.errors))
        ui.review.visible = playback is not None and playback.recording.markers is not None
        note = _("Tools that are named Marker01, Marker02 and so on are shown and recorded.")
        if playback is not None and playback.recording.markers is not None:
            ui.saveCopy.enabled = playback.has_unsaved_corrections
            note = _(
                "Frame {number}; {count} are flagged for a jump. While paused, drag or delete a "
                "marker to correct it."
            ).format(number=playback.player.position + 1, count=len(playback.flagged_frames))
        show_text(ui.note, self.scene_state.camera_to_ct.error_message or note)

    def _update_review(self) -> None:
        """Make the paused frame's markers editable while this section is expanded."""
        playback, review, tracking = self.logic.playback, self._review, self.logic.tracking
        is_editable = (
            playback is not None
            and playback.recording.markers is not None
            and not (playback.player.playing or self.ui.section.collapsed)
        )
        expected = (playback, playback.player.position) if playback and is_editable else None
        if review is not None and (review.playback, review.frame_index) != expected:
            review.close()
            self._review = review = None
        if review is None:
            self._review = TruthReview(self.store, expected[0]) if expected else None
        elif (edited := review.apply_edits()) is not None and tracking is not None:
            tracking.show_truth(edited)

    def _seek_flag(self, forward: bool) -> None:
        playback = self.logic.require_playback()
        flagged, current = playback.flagged_frames, playback.player.position
        candidates = flagged[flagged > current] if forward else flagged[flagged < current][::-1]
        if not len(candidates):
            raise KSTMixerError(
                _("No later frame is flagged.") if forward else _("No earlier frame is flagged.")
            )
        playback.player.pause()
        self.logic.seek(int(candidates[0]))

    def _save_corrections(self) -> None:
        source_path = self.logic.require_playback().path
        path = source_path.with_name(f"{source_path.stem}-corrected.csv")
        caption = _("Save a corrected copy")
        self.save_file(caption, path, "CSV (*.csv)", self.logic.export_corrections)
