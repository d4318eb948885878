"""Renders the report as one self-contained HTML page."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape

from KSTMixerLib.evaluation.report import figures
from KSTMixerLib.evaluation.report.tables import Table, make_all_tables
from KSTMixerLib.evaluation.results import Results

_STYLE = """
body { color: #1d2530; background: #fff; font: 15px/1.5 system-ui, sans-serif;
  max-width: 60rem; margin: 2.5rem auto; padding: 0 1.25rem; }
h1 { font-size: 1.9rem; margin: 0; }
h2 { font-size: 1.25rem; margin: 2.6rem 0 0; padding-bottom: .3rem;
  border-bottom: 2px solid #0072b2; break-after: avoid; }
figure { margin: 1.5rem 0; overflow-x: auto; break-inside: avoid; }
figcaption { font-weight: 600; margin-bottom: .4rem; }
figure p, header p { color: #556070; margin: .5rem 0; }
figure p { font-size: .86rem; }
img { width: 100%; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { padding: .35rem .7rem; text-align: right; border-bottom: 1px solid #e3e7ec; }
th { background: #f1f4f8; font-size: .86rem; }
td { white-space: nowrap; }
tr > :first-child, footer th, footer td { text-align: left; white-space: normal;
  overflow-wrap: anywhere; }
footer td { font-size: .8rem; vertical-align: top; }
footer th, footer tr > :first-child { white-space: nowrap; }
header .simulated { background: #fff3d6; color: #5c4300; border-left: 4px solid #e69f00;
  padding: .6rem .9rem; }
"""


def render_report_page(results: Results) -> str:
    accuracy, time, rest_known, tip, robustness, by_run = (
        _render_table(table, f"Table {number}. ")
        for number, table in enumerate(make_all_tables(results), 1)
    )
    first = next(iter(results.methods.values()))
    body = [
        _render_header(results),
        "<h2>The paper's protocol</h2>",
        accuracy,
        time,
        _render_figure(
            figures.plot_example_shapes(results),
            f"Estimated and true shapes: {first.label}, seed {first.seeds[0]}"
            + " (simulated)" * results.simulated,
        ),
        "<h2>With the rest shape known</h2>",
        rest_known,
        tip,
        "<h2>Error breakdown under the paper's protocol</h2>",
        robustness,
        by_run,
        _render_figure(figures.plot_error_by_run(results), "Error by run"),
        _render_figure(figures.plot_error_by_marker(results), "Error by marker"),
        _render_figure(figures.plot_error_by_length(results), "Error by insertion length"),
        "<footer><h2>To repeat this evaluation</h2>",
        *map(_render_table, _make_provenance_tables(results)),
        "</footer>",
    ]
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>KSTMixer evaluation</title><style>{_STYLE}</style></head><body>\n"
        + "\n".join(body)
        + "\n</body></html>\n"
    )


def _render_header(results: Results) -> str:
    scored, kind = len(results.scored_runs), "Simulated" if results.simulated else "Real"
    unscored_count = len(results.runs) - scored
    summary = (
        f"{kind} runs scored: {scored}. Each was left out of training in turn, and then given to "
        f"the estimator that tracks live. Seeds: {_format_seeds(results.seeds)}."
    ) + (
        f" Simulated runs that served only for training: {unscored_count}."
        if unscored_count
        else ""
    )
    warning = (
        '<p class="simulated"><b>Simulated data.</b> These figures show how well the methods '
        "learn the simulator, not how well they track a real colon.</p>"
    )
    body = f"<p>{summary}</p>{warning * results.simulated}"
    return f"<header><h1>KSTMixer evaluation</h1>{body}</header>"


def _make_provenance_tables(results: Results) -> list[Table]:
    runs: list[tuple[str, ...]] = [
        (
            str(run.number),
            run.name,
            f"{run.frames:,}",
            ("Simulated" if run.simulated else "Real") + ("" if run.scored else ", not scored"),
            run.sha256,
        )
        for run in results.runs
    ]
    methods: list[tuple[str, ...]] = [
        (method.label, _format_seeds(method.seeds), method.recipe or "Not stated")
        for method in results.methods.values()
    ]
    software: list[tuple[str, ...]] = [*results.versions.items(), ("machine", results.machine)]
    hash_note = "A hash covers a run's sensors, markers and rest shape as they were read."
    return [
        Table("Data", hash_note, ("Run", "File", "Frames", "Kind", "SHA-256"), runs),
        Table("Methods", "", ("Method", "Seeds", "Recipe"), methods),
        Table("Software", "", ("Part", "Version"), software),
    ]


def _render_table(table: Table, number: str = "") -> str:
    rows = "\n".join(
        [_render_row("th", table.header), *(_render_row("td", row) for row in table.rows)]
    )
    return (
        f"<figure><figcaption>{number}{escape(table.title)}</figcaption>\n"
        f"<table>{rows}</table><p>{escape(table.note)}</p></figure>"
    )


def _render_row(tag: str, cells: Sequence[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _render_figure(svg: bytes, caption: str) -> str:
    source = f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
    return (
        f"<figure><figcaption>{escape(caption)}</figcaption>"
        f'<img alt="{escape(caption)}" src="{source}"></figure>'
    )


def _format_seeds(seeds: Sequence[int]) -> str:
    return ", ".join(map(str, seeds))
