"""Writes the files of an evaluation's report."""

from collections.abc import Callable
from pathlib import Path

from KSTMixerLib.base.files import write_text
from KSTMixerLib.evaluation.report.data_files import (
    format_folds_csv,
    format_results_json,
    format_summary_csv,
)
from KSTMixerLib.evaluation.report.page import render_report_page
from KSTMixerLib.evaluation.report.tables import format_latex_tables, make_all_tables
from KSTMixerLib.evaluation.results import Results

PAGE_NAME = "report.html"
REPORT_FILES: dict[str, Callable[[Results], str]] = {
    "results.json": format_results_json,
    "summary.csv": format_summary_csv,
    "folds.csv": format_folds_csv,
    "tables.tex": lambda results: format_latex_tables(make_all_tables(results)),
    PAGE_NAME: render_report_page,
}


def write_report(results: Results, output_directory: str | Path) -> Path:
    """Write all `REPORT_FILES` into `output_directory`, and return the HTML page's path."""
    for name, format_content in REPORT_FILES.items():
        write_text(Path(output_directory, name), format_content(results))
    return Path(output_directory, PAGE_NAME)
