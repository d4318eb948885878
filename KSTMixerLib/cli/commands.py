"""Each command's arguments and task. Nothing here imports NumPy, so `--help` is fast."""

import math
import os
import signal
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from KSTMixerLib.base.dependencies import (
    MATPLOTLIB,
    OPENCV,
    PYIGTL,
    VIEWER_DEPENDENCIES,
    OptionalDependency,
)
from KSTMixerLib.cli import options
from KSTMixerLib.tracker.defaults import DEFAULT_HOST, DEFAULT_PORT

_MODEL_HELP = "a model file, or 'pretrained' for the bundled network"
_RECORDED_LAYOUT = "the recording's, else measured"


@dataclass(frozen=True)
class Command:
    summary: str
    add_arguments: Callable[[ArgumentParser], None]
    """Each argument's `dest` is a parameter of the task."""
    task: str
    """`module:function` below KSTMixerLib. It returns the text to print."""
    dependencies: tuple[OptionalDependency, ...] = ()
    configure_process: Callable[[], AbstractContextManager[None]] = nullcontext
    """Entered before the task is imported."""


def add_demo_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--seconds",
        type=float,
        metavar="N",
        help="end after N seconds (default: 10 with no display or with an image to save, "
        "otherwise when the window is closed)",
    )
    add("--screenshot", type=Path, metavar="PNG", help="save the window's last image")
    add("--animation", type=Path, metavar="GIF", help="save a short animation")
    add("--recording", type=Path, metavar="R", help="stream this recording")
    add("--model", metavar="MODEL", help=f"{_MODEL_HELP} (the default)")
    add("--empty", action="store_true", help="open the window for your own data")
    options.add_force_option(parser)


def add_phantom_arguments(parser: ArgumentParser) -> None:
    options.add_output_options(parser, "CT", "a .nrrd or .nii.gz file")


def add_centerline_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "volume",
        type=Path,
        help="a CT, label map or segmentation (NRRD, NIfTI, a DICOM directory or file), or a "
        "closed surface of the lumen (STL, VTP)",
    )
    for end in ("anus", "cecum"):
        text = f"a point in the lumen at the {end}, in mm, such as -12,3.5,40"
        add(f"--{end}", type=options.parse_point, required=True, metavar="R,A,S", help=text)
    options.add_output_options(parser, "X.mrk.json", "the centerline")
    add("--surface", type=Path, metavar="X.vtp", help="also save the colon's wall")
    add(
        "--markers",
        type=lambda text: int(text) if text.isdecimal() else Path(text),
        metavar="N|FILE.mrk.json",
        help="a number of evenly spaced markers, or a point list of your own "
        "(default: 12, or more on a long colon)",
    )
    add(
        "--label",
        dest="label_values",
        type=int,
        action="append",
        default=[],
        metavar="N",
        help="the colon's label in a mask; may be repeated (default: the label at the two points)",
    )


def add_simulate_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("centerline", type=Path, metavar="X.mrk.json", help="a curve, anus first")
    options.add_output_options(parser, "DIR", "the directory for the recordings")
    add("--runs", dest="run_count", type=int, metavar="N", help="default: 24")
    options.add_seed_option(parser)
    options.add_layout_options(parser, "6 or more sensors that cover the colon", sensor_count=True)


def add_train_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    text = "recordings with ground truth, a centerline (.mrk.json), or both"
    add("inputs", type=Path, nargs="*", metavar="R", help=text)
    options.add_output_options(parser, "MODEL", "the model file")
    options.add_seed_option(parser)
    add(
        "--preset",
        choices=["default", "paper"],
        default="default",
        help="default: fit a correction to the pretrained network; paper: train the paper's "
        "network with TensorFlow, also on runs simulated in the centerline",
    )
    add("--fine-tune", dest="start", metavar="MODEL", help=f"start from {_MODEL_HELP}")
    add("--demo-phantom", action="store_true", help="use the demo phantom's centerline")
    options.add_layout_options(parser, _RECORDED_LAYOUT, sensor_count=True)
    options.add_sensor_options(parser)


def add_pretrain_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.add_output_options(parser, "WEIGHTS.npz", "the weights file")
    text = "holds the simulated runs and a checkpoint, from which the same command resumes"
    add("--cache", dest="cache_directory", type=Path, required=True, metavar="DIR", help=text)
    options.add_seed_option(parser)
    text = "default: as for the bundled weights"
    add("--runs", dest="run_count", type=int, metavar="N", help=f"runs to simulate ({text})")
    add("--steps", dest="step_count", type=int, metavar="N", help=f"training steps ({text})")
    text = "the Keras backend (default: %(default)s)"
    add("--backend", choices=["tensorflow", "jax"], default="tensorflow", help=text)


def add_predict_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", help=_MODEL_HELP)
    parser.add_argument("recording", type=Path, help="it need not hold ground truth")
    options.add_output_options(parser, "CSV", "the estimates")
    options.add_centerline_option(parser, "the current colon (default: the recording's)")
    options.add_layout_options(parser, f"the model's, else {_RECORDED_LAYOUT}")
    options.add_sensor_options(parser)


def add_track_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help=_MODEL_HELP)
    options.add_output_options(parser, "CSV", "the estimates")
    options.add_centerline_option(parser, "the current colon; required with 'pretrained'")
    add("--host", default=DEFAULT_HOST, help="default: %(default)s")
    add("--port", type=int, default=DEFAULT_PORT, help="default: %(default)s")
    add("--listen", action="store_true", help="wait for the tracker to connect")
    add("--seconds", type=float, default=math.inf, metavar="N", help="default: until Ctrl+C")
    options.add_layout_options(parser, "the model's, else measured")
    options.add_sensor_options(parser)
    parser.set_defaults(log=lambda line: print(line, file=sys.stderr))


def add_serve_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("recording", type=Path, help="the recording to play")
    add("--port", type=int, default=DEFAULT_PORT, help="0 picks a free one (default: %(default)s)")
    add("--host", default=DEFAULT_HOST, help="the address to listen on (default: %(default)s)")
    add("--speed", type=float, default=1.0, help="times real time (default: 1)")
    add("--loop", action="store_true", help="repeat the recording until Ctrl+C")
    add("--truth", action="store_true", help="also send the ground truth, as points Marker01, ...")
    parser.set_defaults(log=partial(print, flush=True))


def add_evaluate_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", type=Path, nargs="+", metavar="R", help="two or more, with ground truth")
    options.add_output_options(parser, "DIR", "holds the report and the finished folds")
    add(
        "--methods",
        dest="method_names",
        nargs="+",
        choices=["default", "pretrained", "lookup", "mean", "paper", "sen", "forests", "all"],
        metavar="M",
        help="any of %(choices)s (default: the first four). The others are tested against the "
        "first that you name",
    )
    add("--seeds", "--seed", type=int, nargs="+", default=[0], metavar="N", help="default: 0")
    text = "processes (default: one per core, at most 4)"
    add("--workers", dest="worker_count", type=int, metavar="N", help=text)
    options.add_layout_options(parser, _RECORDED_LAYOUT)
    options.add_sensor_options(parser)


def add_markers_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("directory", type=Path, help="aligned color and depth images, in Open3D's or TUM's layout")
    options.add_output_options(parser, "CSV", "the marker table")
    rest = parser.add_mutually_exclusive_group()
    options.add_centerline_option(rest, "the colon at rest, whose markers identify the detections")
    rest.add_argument("--recording", type=Path, help="a recording that holds the colon at rest")
    rest.add_argument("--count", type=int, help="the marker count, with no colon (default: 12)")
    detector = parser.add_mutually_exclusive_group()
    text = "the markers' color: red, yellow, green (default), cyan, blue, magenta or RRGGBB"
    detector.add_argument("--color", "--colour", default="green", help=text)
    detector.add_argument("--labels", type=Path, metavar="DIR", help="YOLO-format label files")
    add("--fps", type=float, help="the frame rate of numbered images")
    text = "depth units per meter (default: the intrinsics file's, else 1000, or 5000 for TUM)"
    add("--depth-scale", type=float, metavar="N", help=text)
    text = "save one frame with the markers numbered"
    add("--picture", dest="image", type=Path, metavar="PNG", help=text)


def add_truth_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("recording", type=Path)
    add(
        "markers",
        type=Path,
        nargs="?",
        help="a CSV table with time_s, m01_r, m01_a, m01_s, m02_r and so on, in millimeters "
        "(default: the markers that were streamed into the recording)",
    )
    options.add_output_options(parser, "OUT", "the new recording")
    text = "seconds to add to the table's times to give the recording's"
    add("--clock-offset", dest="clock_offset_s", type=float, default=0.0, metavar="S", help=text)
    options.add_centerline_option(parser, "the colon at rest (default: the recording's)")
    camera = parser.add_mutually_exclusive_group()
    camera.add_argument("--camera-to-ct", type=Path, metavar="FILE", help=options.MATRIX_FILE_HELP)
    text = "fit camera to CT to the colon's rest markers"
    camera.add_argument("--fit-camera", action="store_true", help=text)
    text = "move the colon's rest markers to where the table has them when the scope is out"
    add("--place-markers", action="store_true", help=text)
    text = "skip the checks of the table's pose and clock against the colon and the scope"
    add("--trust-table", action="store_true", help=text)


def add_convert_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("recording", type=Path, help="a .csv, .dat, .igs.mha or .igs.nrrd file")
    options.add_output_options(parser, "OUT", "a .csv, .igs.mha or .igs.nrrd file")


def add_info_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", help=f"a recording, {_MODEL_HELP}")
    parser.add_argument("--json", dest="as_json", action="store_true", help="print JSON")
    options.add_centerline_option(parser, "describe the model as adapted to this colon")


def add_package_arguments(parser: ArgumentParser) -> None:
    options.add_output_options(parser, "ZIP", "the archive")
    text = "build for macOS, for the Slicer whose slicer.app.revision is N"
    parser.add_argument("--macos-revision", type=int, metavar="N", help=text)


@contextmanager
def limit_openmp_threads() -> Iterator[None]:
    """Give this process and its workers one thread each, because each worker has one core."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    yield


@contextmanager
def interrupt_on_sigterm() -> Iterator[None]:
    """Raise KeyboardInterrupt on SIGTERM, as on Ctrl+C."""
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


COMMANDS = {
    "demo": Command(
        "track a streamed run over a CT in the standalone window",
        add_demo_arguments,
        "cli.demo:run_demo",
        VIEWER_DEPENDENCIES,
    ),
    "phantom": Command(
        "write the demo phantom's synthetic CT",
        add_phantom_arguments,
        "logic.tasks.simulation:write_phantom_ct",
    ),
    "centerline": Command(
        "find a colon's centerline in a CT or a mask",
        add_centerline_arguments,
        "logic.tasks.centerline:extract_centerline",
    ),
    "simulate": Command(
        "simulate runs, with ground truth, in a colon",
        add_simulate_arguments,
        "logic.tasks.simulation:write_simulated_runs",
    ),
    "train": Command(
        "fit a model to a phantom's recordings",
        add_train_arguments,
        "logic.tasks.training:train_model_file",
    ),
    "pretrain": Command(
        "rebuild the pretrained network's weights from simulation",
        add_pretrain_arguments,
        "logic.tasks.pretraining:pretrain_weights_file",
    ),
    "predict": Command(
        "estimate the colon's shape for each frame of a recording",
        add_predict_arguments,
        "logic.tasks.recordings:predict_recording",
    ),
    "track": Command(
        "estimate the colon's shape live, from an OpenIGTLink tracker",
        add_track_arguments,
        "logic.tasks.streaming:track_stream",
        (PYIGTL,),
        interrupt_on_sigterm,
    ),
    "serve": Command(
        "play a recording over OpenIGTLink, as PlusServer would",
        add_serve_arguments,
        "logic.tasks.streaming:serve_recording",
        (PYIGTL,),
    ),
    "evaluate": Command(
        "compare methods by leaving one run out, and write a report",
        add_evaluate_arguments,
        "logic.tasks.evaluation:evaluate_recordings",
        (MATPLOTLIB,),
        limit_openmp_threads,
    ),
    "markers": Command(
        "find markers in color and depth images",
        add_markers_arguments,
        "logic.tasks.markers:extract_marker_table",
        (OPENCV,),
    ),
    "truth": Command(
        "join measured markers to a recording",
        add_truth_arguments,
        "logic.tasks.truth:add_ground_truth",
    ),
    "convert": Command(
        "convert a recording to CSV or to a PLUS sequence file",
        add_convert_arguments,
        "logic.tasks.recordings:convert_recording",
    ),
    "info": Command(
        "describe a recording or a model",
        add_info_arguments,
        "logic.tasks.recordings:describe_file",
    ),
    "package": Command(
        "build the archive for Slicer's Extensions Manager",
        add_package_arguments,
        "extension.archive:package_extension",
    ),
}
