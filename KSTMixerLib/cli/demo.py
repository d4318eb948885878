"""Runs the module in the standalone window."""

from pathlib import Path

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import require_suffix
from KSTMixerLib.base.outputs import OutputKind, check_output_path, tag_image
from KSTMixerLib.model.pretrained.pretrained_model import PRETRAINED_NAME

_UNATTENDED_SECONDS = 10.0
_MAX_SECONDS = 86_400


def run_demo(
    *,
    seconds: float | None,
    screenshot: Path | None,
    animation: Path | None,
    recording: Path | None,
    model: str | None,
    empty: bool,
    force: bool,
) -> str:
    """Show the window until it is closed or `seconds` have passed, and return its frame rate."""
    if seconds is not None and not 0 < seconds <= _MAX_SECONDS:
        raise KSTMixerError(f"--seconds must be above 0 and at most {_MAX_SECONDS}.")
    if empty and (recording or model):
        raise KSTMixerError("--empty starts no demo. Leave out either it or the demo's files.")
    model_path = None if model is None or model == PRETRAINED_NAME else Path(model)
    for path, suffix, kind in (
        (screenshot, ".png", OutputKind.IMAGE),
        (animation, ".gif", OutputKind.ANIMATION),
    ):
        if path:
            require_suffix(path, suffix)
            check_output_path(path, kind, [recording, model_path], force=force)
    try:
        from KSTMixerLib.standalone.application import has_display, start_application
    except ImportError as error:
        raise KSTMixerError(f"{error}. Install the system libraries in docs/install.md.") from error
    from KSTMixerLib.standalone.animation import Animation
    from KSTMixerLib.standalone.event_loop import run_window
    from KSTMixerLib.standalone.module_host import host_module

    if seconds is None and (screenshot or animation or not has_display()):
        seconds = _UNATTENDED_SECONDS
    window = start_application().window
    window.asks_before_closing = empty
    widget = host_module(window)
    try:
        if not empty:
            widget.panel.start_demo(recording, model_path)
        window.grab_image()
        location = "in its window" if has_display() else "off screen, since there is no display"
        print(f"KSTMixer is running {location}.", flush=True)
        recorder = Animation(window, seconds) if animation and seconds else None
        statistics = run_window(window, seconds)
        if screenshot:
            window.save_screenshot(screenshot)
            tag_image(screenshot)
        if animation and recorder:
            recorder.save(animation)
            tag_image(animation)
    finally:
        widget.cleanup()
    return (
        f"Drew {statistics.frames} frames in {statistics.seconds:.1f} s: "
        f"{statistics.frames_per_second:.1f} frames per second."
    )
