"""index.html."""

from html import escape

from torchfarm.report.rows import Row
from torchfarm.results.records import Results


def page(results: Results, rows: list[Row]) -> str:
    body = "".join(f"<tr><th>{escape(row.cell.id)}<td>{row.label}<td>{escape(row.evidence)}" for row in rows)
    return f'<!doctype html><meta charset="utf-8"><title>torchfarm</title><table>{body}</table>\n'
