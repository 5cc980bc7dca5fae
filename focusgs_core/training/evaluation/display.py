"""Scores and comparisons for people to look at."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from focusgs_core.geometry.pictures import Rgb
from focusgs_core.outputs.images import contact_sheet, depth_codes, tint_ambiguity, tint_depth, to_uint8
from focusgs_core.training.evaluation.scorer import Comparison
from focusgs_core.training.evaluation.summary import PICTURE_GROUPS


def side_by_side(comparison: Comparison) -> Rgb:
    """A row for each view: the real picture, ours, our depth, and the ambiguity mask."""
    real, drawn = comparison.real.pixels.cpu().numpy(), to_uint8(comparison.drawn.rgb.cpu())
    depth, ambiguous = depth_codes(comparison.drawn.depth.cpu()), comparison.ambiguous.cpu().numpy()
    return contact_sheet(
        [
            [
                ("real, input view" if camera < comparison.input_count else "real, novel view", real[camera]),
                ("drawn", drawn[camera]),
                ("drawn depth", tint_depth(depth[camera])),
                ("ambiguity", tint_ambiguity(drawn[camera], ambiguous[camera])),
            ]
            for camera in range(len(real))
        ]
    )


def print_summary(summary: dict[str, Any]) -> None:
    table = Table("", box=box.SIMPLE_HEAD)
    columns = {"views": ("Views", ","), "psnr": ("PSNR", ".2f")}
    columns |= {name: (name.upper(), ".3f") for name in ("ssim", "lpips", "pcc")}
    for title, _ in columns.values():
        table.add_column(title, justify="right")
    for name, figures in {"protocol": summary, **{group: summary[group] for group in PICTURE_GROUPS}}.items():
        table.add_row(name.replace("_", " "), *(_text(figures[key], style) for key, (_, style) in columns.items()))

    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    console.print(f"{summary['samples']:,} samples at {summary['width']}x{summary['height']}: {summary['protocol']}")
    console.print(table)
    for section, style in {"depth": ".3f", "mask": ".3f", "gaussians": ",.0f", "latency_s": ".3f"}.items():
        known = {name: value for name, value in summary[section].items() if value is not None and name != "views"}
        if known:
            console.print(f"  {section:<10}", "  ".join(f"{name} {value:{style}}" for name, value in known.items()))


def _text(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)
