"""Recording, replay and export."""

import ctk
from slicer.i18n import tr as _

from KSTMixerLib.panel import preferences
from KSTMixerLib.panel.sections.section import (
    RECORDING_FILTER,
    Section,
    bind_path,
    block_signals,
    show_text,
)

_SPEEDS = (0.25, 0.5, 1.0, 2.0, 4.0, 10.0)


class RecordingSection(Section):
    UI_NAME = "recording"

    def set_up_widgets(self) -> None:
        ui, logic = self.ui, self.logic
        self._displayed_trial: object = None
        self._draft_notes = ""
        ui.outputDirectory.filters = ctk.ctkPathLineEdit.Dirs
        directory = str(preferences.get_output_directory())
        bind_path(ui.outputDirectory, directory, preferences.set_output_directory)
        self.connect_signal(ui.record.clicked, self._toggle_recording)
        self.connect_signal(ui.mark.clicked, lambda: logic.add_event(ui.markText.text or "Mark"))
        self.connect_signal(ui.open.clicked, self._open_replay)
        self.connect_signal(ui.play.clicked, self._toggle_playing)
        self.connect_signal(ui.speed.activated, self._apply_speed)
        self.connect_signal(ui.position.valueChanged, lambda: logic.seek(ui.position.value))
        self.connect_signal(ui.exportRecording.clicked, self._export_recording)
        self.connect_signal(ui.exportEstimates.clicked, self._export_estimates)
        self.connect_signal(ui.exportSequences.clicked, logic.export_sequences)

    def clear_phantom_state(self) -> None:
        self._draft_notes = self.ui.markText.text = ""
        if self._displayed_trial is None:
            self.ui.notes.text = ""

    def show_state(self) -> None:
        self._show_notes()
        ui, writer, playback = self.ui, self.logic.recorder.writer, self.logic.playback
        ui.record.text = _("Stop recording") if writer else _("Record")
        ui.record.enabled = self.logic.live_source is not None
        ui.mark.enabled = ui.markText.enabled = writer is not None
        ui.open.enabled = writer is None
        ui.replay.visible = playback is not None and self.logic.tracking is not None
        summary = _("recording, {count} frames")
        self.set_header_summary(summary.format(count=f"{writer.frame_count:,}") if writer else "")
        show_text(ui.note, playback.player.state.message if playback else "")
        if playback is not None:
            ui.play.text = _("Pause") if playback.player.playing else _("Play")
            if not ui.position.sliderDown:
                with block_signals(ui.position):
                    ui.position.maximum = len(playback.recording) - 1
                    ui.position.value = playback.player.position

    def _show_notes(self) -> None:
        """Show a replay's own notes. Typed notes go into one recording, and are then cleared."""
        notes, playback = self.ui.notes, self.logic.playback
        trial = playback or self.logic.recorder.writer
        notes.enabled = trial is None
        if trial is self._displayed_trial:
            return
        if self._displayed_trial is None:
            self._draft_notes = notes.text if playback else ""
        self._displayed_trial = trial
        if playback is not None:
            notes.text = playback.header.notes
        elif trial is None:
            notes.text = self._draft_notes

    def _toggle_recording(self) -> None:
        if self.logic.is_recording:
            self.logic.stop_recording()
        else:
            self.logic.record(preferences.make_output_path("run", ".csv"), self.ui.notes.text)

    def _open_replay(self) -> None:
        if self.confirm_close_replay():
            self.open_file(_("Replay"), RECORDING_FILTER, self.logic.open_replay)
            self._apply_speed()

    def _toggle_playing(self) -> None:
        player = self.logic.require_playback().player
        if player.playing:
            player.pause()
            return
        if player.position == len(player.recording) - 1:
            self.logic.seek(0)
        player.play()

    def _apply_speed(self) -> None:
        if self.logic.playback is not None:
            self.logic.playback.player.speed = _SPEEDS[self.ui.speed.currentIndex]

    def _export_recording(self) -> None:
        path = self.logic.require_playback().path.with_suffix(".igs.mha")
        file_filter = _("PLUS sequence files (*.igs.mha *.igs.nrrd);;CSV (*.csv)")
        self.save_file(_("Export the frames"), path, file_filter, self.logic.export_recording)

    def _export_estimates(self) -> None:
        source_path = self.logic.require_playback().path
        path = source_path.with_name(f"{source_path.stem}-estimates.csv")
        self.save_file(_("Export the estimates"), path, "CSV (*.csv)", self.logic.export_estimates)
