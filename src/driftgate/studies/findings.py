"""What a study found, and the files that it is written to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from jinja2 import PackageLoader

from driftgate.reports.charts import Chart
from driftgate.reports.pages import environment
from driftgate.tables.writing import write_table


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
        for name, rows in files.items():
            write_table(output / f"{name}.csv", [dict(rows.items())])
        template = environment(PackageLoader("driftgate.studies")).get_template("study.html")
        page = output / f"{self.name}.html"
        page.write_text(template.render(findings=self, files=files), "utf-8")
        return page
