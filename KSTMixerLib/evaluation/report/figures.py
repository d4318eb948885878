"""The report's figures, as SVG."""

import io
from collections.abc import Callable, Sequence
from itertools import cycle, pairwise
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from KSTMixerLib.evaluation.results import Results, ShapeExample
from KSTMixerLib.evaluation.scores import Score

# Okabe and Ito's colors, which color-blind readers can tell apart.
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_SYMBOLS = "os^Dv"
_WIDTH_INCHES = 9.6
_PLOT_INCHES = 2.1
_LABELS_INCHES = 1.4
_MARGIN_MM = 35.0
_STYLE: dict[Any, Any] = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "font.size": 9.5,
    "grid.color": "#e3e7ec",
    "legend.frameon": False,
    "lines.markersize": 4.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "kstmixer",
    "text.parse_math": False,
}


def plot_error_by_run(results: Results) -> bytes:
    numbers = [run.number for run in results.scored_runs]
    return _plot_errors(results, "Run", numbers, lambda score: score.med_by_run_mm, joined=False)


def plot_error_by_marker(results: Results) -> bytes:
    numbers = range(1, len(results.motionless_rest_shape.med_by_marker_mm) + 1)
    return _plot_errors(
        results, "Marker, from the cecum", numbers, lambda score: score.med_by_marker_mm
    )


def plot_error_by_length(results: Results) -> bytes:
    centers = [(start + end) / 2 for start, end in pairwise(results.length_edges_mm)]
    return _plot_errors(
        results, "Insertion length, mm", centers, lambda score: score.med_by_length_mm
    )


def plot_example_shapes(results: Results) -> bytes:
    examples = results.examples
    markers = np.concatenate([[example.truth, example.estimate] for example in examples])
    low = np.nanmin(markers, axis=(0, 1)) - _MARGIN_MM
    high = np.nanmax(markers, axis=(0, 1)) + _MARGIN_MM
    width, depth, height = high - low
    plots_inches = min(_PLOT_INCHES * (height + depth) / width, _WIDTH_INCHES)
    with matplotlib.rc_context(_STYLE):
        figure = Figure((_WIDTH_INCHES, plots_inches + _LABELS_INCHES))
        grid = figure.subplots(
            2, len(examples), sharex=True, sharey="row", height_ratios=[height, depth]
        )
        for (front, above), example in zip(grid.T, examples, strict=True):
            rank = "Worst" if example.percentile == 100 else f"{example.percentile}th percentile"
            front.set_title(
                f"{rank}: {example.med_mm:.1f} mm\nrun {example.run_number}, frame {example.frame}"
            )
            _draw_shapes(front, example, upward_axis=2)
            _draw_shapes(above, example, upward_axis=1)
            above.set(xlabel="Right, mm", xlim=(high[0], low[0]))
        grid[0, 0].set(ylabel="Superior, mm", ylim=(low[2], high[2]))
        grid[1, 0].set(ylabel="Anterior, mm", ylim=(low[1], high[1]))
        return _render_svg(figure, grid[0, 0])


def _draw_shapes(axes: Axes, example: ShapeExample, upward_axis: int) -> None:
    scope, truth, estimate = (
        points[:, [0, upward_axis]].T for points in (example.scope, example.truth, example.estimate)
    )
    axes.plot(*scope, "o-", color="#b9c0c9", lw=5, ms=9, markevery=[0], label="Scope and its tip")
    axes.plot(*truth, "o-", color="#222222", label="True markers")
    axes.plot(*estimate, "s-", color=_COLORS[1], label="Estimated markers")
    axes.set_aspect("equal")
    axes.locator_params(nbins=4)


def _plot_errors(
    results: Results,
    label: str,
    x_values: Sequence[float],
    column: Callable[[Score], list[float]],
    joined: bool = True,
) -> bytes:
    with matplotlib.rc_context(_STYLE):
        figure = Figure((_WIDTH_INCHES, 3.1))
        axes, count = figure.subplots(), len(results.methods)
        styles = zip(results.methods.values(), cycle(_COLORS), cycle(_SYMBOLS))
        for index, (method, color, symbol) in enumerate(styles):
            x_offset = 0.0 if joined else 0.6 * (index - (count - 1) / 2) / count
            style = symbol + ("-" if joined else "")
            meds = column(method.paper)
            axes.plot(np.add(x_values, x_offset), meds, style, color=color, label=method.label)
        axes.set(xlabel=label, ylabel="Mean distance, mm" + ", simulated" * results.simulated)
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        axes.xaxis.set_major_locator(MaxNLocator(16, integer=True, steps=[1, 2, 5, 10]))
        axes.grid(axis="y")
        return _render_svg(figure, axes)


def _render_svg(figure: Figure, legend_axes: Axes) -> bytes:
    figure.legend(*legend_axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    content = io.BytesIO()
    figure.savefig(content, format="svg", metadata={"Date": None})
    return content.getvalue()
