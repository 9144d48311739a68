"""What a study found, and the files that it is written to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from jinja2 import PackageLoader

from driftgate.reports.charts import Chart
from driftgate.reports.pages import environment
from driftgate.tables.outputs import Output
from driftgate.tables.writing import table_output, write_table


@dataclass(frozen=True)
class Table:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


@dataclass(frozen=True)
class Findings:
    name: str
    headline: str
    setup: str
    """The data and the sizes, in words."""
    results: pd.DataFrame
    """The main CSV file, and what --json prints."""
    tables: Sequence[Table]
    charts: Sequence[Chart] = ()
    details: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """Further CSV files, by name."""
    settings: str = ""
    """For driftgate.toml."""
    has_small_charts: bool = False

    def write(self, output: Path) -> Path:
        """-> the page"""
        files = {self.name: self.results} | {
            f"{self.name}-{name}": rows for name, rows in self.details.items()
        }
        # All are checked before any is written, so that the folder never holds parts of two runs.
        tables = {name: table_output(output / f"{name}.csv", "study") for name in files}
        page = Output(output / f"{self.name}.html", "page")
        for name, rows in files.items():
            write_table(tables[name], [dict(rows.items())])
        template = environment(PackageLoader("driftgate.studies")).get_template("study.html")
        page.write(template.render(findings=self, files=files).encode())
        return page.path
