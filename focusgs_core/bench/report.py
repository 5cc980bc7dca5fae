"""A run's results, as a table and as JSON."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table

from focusgs_core.bench.rows import RowResult
from focusgs_core.files import atomic


@dataclass
class Report:
    about: dict[str, str | int]
    rows: dict[str, RowResult] = field(default_factory=dict)
    format_version: int = 1

    def save(self, path: Path) -> None:
        with atomic(path) as partial:
            partial.write_text(json.dumps(asdict(self), indent=2) + "\n")

    def show(self) -> None:
        table = Table("Row", "Measure", Column("Result", justify="right", no_wrap=True), "Ratio", box=box.SIMPLE)
        for name, result in self.rows.items():
            for index, figure in enumerate(result.figures):
                ratios = ", ".join(f"{_rounded(value)} {unit}" for unit, value in figure.ratios.items())
                table.add_row("" if index else name, figure.name, f"{_rounded(figure.value)} {figure.unit}", ratios)
            if result.error is not None:
                table.add_row("" if result.figures else name, result.error, "not run")
        console = Console(markup=False, highlight=False, emoji=False)
        console.print(", ".join(f"{key}: {value}" for key, value in self.about.items()))
        console.print(table)


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
