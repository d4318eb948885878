"""The report's tables, and their rendering for the terminal and LaTeX."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from KSTMixerLib.evaluation.results import MethodResult, Results
from KSTMixerLib.evaluation.run_scorer import UNSCORED_END_FRAMES
from KSTMixerLib.evaluation.scores import Score

NO_VALUE = "\N{EN DASH}"
_MIN_SHOWN_P = 0.001
_SCORE_HEADER = ("MED ± SD", "p", "95th percentile", "Within radius", "Status ok")
_LATEX_ESCAPES = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        # After the end of a row, these would be read as its options.
        **{sign: f"{{{sign}}}" for sign in "[]*"},
        **dict.fromkeys(map(chr, range(32)), " "),
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        NO_VALUE: "--",
    }
)


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]


def make_accuracy_table(results: Results) -> Table:
    first = next(iter(results.methods.values()))
    note = (
        "Every frame is scored, and no model sees the held-out run's rest shape. MED is the mean "
        "distance of the markers from the truth; mean and SD are over runs. p is from a two-sided "
        "paired t-test against the first row, not corrected for the number of tests. The radii "
        "should hold 90% of the markers."
    )
    rows = _make_score_rows(results, "paper")
    if results.published:
        note += (
            " The published figures are those of Oda et al. (arXiv:2302.00899). Their code scales "
            "each run by its own range, which a live estimate cannot know, so the protocols differ."
        )
        rows += [
            (f"Published: {row.label}", _format_mean_and_sd(row.med_mm, row.sd_mm), *[NO_VALUE] * 4)
            for row in results.published
        ]
    title = _format_title(
        results, f"Error under the paper's protocol, mm, {first.paper.frames:,} frames"
    )
    return Table(title, note, ("Method", *_SCORE_HEADER), rows)


def make_time_table(results: Results) -> Table:
    rows: list[tuple[str, ...]] = [
        (
            method.label,
            _format_number(method.estimate_ms),
            _format_number(float(np.median(method.training_s)), 1),
            _format_number(max(method.training_s), 1),
        )
        for method in results.methods.values()
    ]
    rows += [
        (f"Published: {row.label}", _format_number(row.estimate_ms, 1), NO_VALUE, NO_VALUE)
        for row in results.published
    ]
    note = (
        "An estimate includes the frame's status and tip position. The first fold in a "
        "process also loads the method's libraries. Times depend on the machine and its load."
    ) + (" The published ones are from other hardware." if results.published else "")
    header = ("Method", "One estimate, ms", "Median training, s", "Slowest training, s")
    return Table("Time", note, header, rows)


def make_rest_known_table(results: Results) -> Table:
    motionless = results.motionless_rest_shape
    rows = [
        *_make_score_rows(results, "rest_known"),
        _make_score_row("Rest shape, motionless", motionless),
    ]
    note = (
        "The same models, given the held-out run's rest shape. The paper's protocol does not have "
        "it, so do not compare the two tables. Where the rest shape is a run's own end, "
        f"its last {UNSCORED_END_FRAMES} frames are not scored. The paper's preset, SEN, the "
        "forests and the mean shape do not use it."
    )
    title = _format_title(
        results, f"Error with the rest shape known, mm, {motionless.frames:,} frames"
    )
    return Table(title, note, ("Method", *_SCORE_HEADER), rows)


def make_tip_table(results: Results) -> Table:
    scores = [(method.label, method.rest_known) for method in results.methods.values()]
    rows: list[tuple[str, ...]] = [
        (
            label,
            _format_number(score.overall.tip_polyline_mean_mm, 1),
            _format_number(score.overall.tip_polyline_p95_mm, 1),
            _format_number(score.overall.tip_centerline_mean_mm, 1),
            _format_number(score.overall.tip_centerline_p95_mm, 1),
        )
        for label, score in [*scores, ("Rigid matching", results.motionless_rest_shape)]
    ]
    note = (
        "The tip is located on the estimated and on the true colon, and the two arcs are compared "
        "along the rest shape. The polyline joins the anus and the markers; the centerline is what "
        "live tracking uses. Rigid matching assumes a motionless colon."
    )
    header = ("Method", "Polyline: mean", "95th percentile", "Centerline: mean", "95th percentile")
    return Table(
        _format_title(results, "Tip error with the rest shape known, mm"), note, header, rows
    )


def make_robustness_table(results: Results) -> Table:
    methods = list(results.methods.values())
    rows = [("As recorded", *(_format_number(method.paper.overall.med_mm) for method in methods))]
    rows += [
        (replay, *(_format_med_change(method, replay) for method in methods))
        for replay in methods[0].replay_med_mm
    ]
    note = "The change in MED when each held-out run is replayed differently to the same model."
    return Table(
        _format_title(results, "Robustness, mm"), note, _make_method_header("Replay", results), rows
    )


def make_run_table(results: Results) -> Table:
    meds = [method.paper.med_by_run_mm for method in results.methods.values()]
    rows = [
        (f"{run.number}: {run.name}", *map(_format_number, row))
        for run, *row in zip(results.scored_runs, *meds, strict=True)
    ]
    note = "Under the paper's protocol, averaged over seeds. The t-tests pair these values."
    return Table(
        _format_title(results, "MED by run, mm"), note, _make_method_header("Run", results), rows
    )


def make_all_tables(results: Results) -> list[Table]:
    """Return the tables in the report's order; the first two correspond to the paper's."""
    makers = (
        make_accuracy_table,
        make_time_table,
        make_rest_known_table,
        make_tip_table,
        make_robustness_table,
        make_run_table,
    )
    return [make(results) for make in makers]


def format_table(table: Table) -> str:
    rows = [table.header, *table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    )
    # A pipe on Windows may not take more than ASCII.
    return "\n".join([table.title, *lines]).replace(" ± ", "+/-").replace(NO_VALUE, "-")


def format_latex_tables(tables: Sequence[Table]) -> str:
    return (
        "\n\n".join(["% Needs \\usepackage{booktabs,graphicx}.", *map(_format_latex_table, tables)])
        + "\n"
    )


def _format_latex_table(table: Table) -> str:
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering\small",
            rf"\caption{{{f'{table.title}. {table.note}'.translate(_LATEX_ESCAPES)}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
            r"\toprule",
            _format_latex_row(table.header),
            r"\midrule",
            *map(_format_latex_row, table.rows),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
    )


def _format_latex_row(cells: Sequence[str]) -> str:
    return " & ".join(cell.translate(_LATEX_ESCAPES) for cell in cells) + r" \\"


def _format_title(results: Results, text: str) -> str:
    return f"{text} (simulated)" if results.simulated else text


def _make_method_header(first_column: str, results: Results) -> tuple[str, ...]:
    return (first_column, *(method.label for method in results.methods.values()))


def _make_score_rows(results: Results, protocol: str) -> list[tuple[str, ...]]:
    against_first = next(iter(results.paired_p[protocol].values()))
    return [
        _make_score_row(method.label, getattr(method, protocol), against_first.get(name, math.nan))
        for name, method in results.methods.items()
    ]


def _make_score_row(label: str, score: Score, p: float = math.nan) -> tuple[str, ...]:
    return (
        label,
        _format_mean_and_sd(score.overall.med_mm, score.sd_mm),
        f"< {_MIN_SHOWN_P}" if p < _MIN_SHOWN_P else _format_number(p, 3),
        _format_number(score.overall.p95_mm, 1),
        _format_number(100 * score.overall.radius_coverage, 1, "%"),
        _format_number(100 * score.overall.ok_fraction, 1, "%"),
    )


def _format_med_change(method: MethodResult, replay: str) -> str:
    change_mm = method.replay_med_mm[replay] - method.paper.overall.med_mm
    return NO_VALUE if math.isnan(change_mm) else f"{change_mm:+z.2f}"


def _format_mean_and_sd(mean: float, sd: float) -> str:
    return _format_number(mean) if math.isnan(sd) else f"{mean:.2f} ± {sd:.2f}"


def _format_number(value: float, decimals: int = 2, unit: str = "") -> str:
    return NO_VALUE if math.isnan(value) else f"{value:.{decimals}f}{unit}"
