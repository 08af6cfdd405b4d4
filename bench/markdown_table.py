"""Measurements as the cells of a Markdown table."""

from processes import Measurements

Row = list[str]

FAILED: Measurements = {"failed": True}


def format_cell(measurements: Measurements, name: str, decimals: int | None = None, unit: str = "") -> str:
    """A measurement with `decimals` decimals, or else three digits. It is empty if it is absent."""
    if measurements is FAILED:
        return "failed"
    value = measurements.get(name)
    if value is None:
        return ""
    if decimals is not None:
        return f"{value:,.{decimals}f}{unit}"
    if value >= 100:
        return f"{value:,.0f}{unit}"
    return f"{value:.3g}{unit}"


def append_ratio(text: str, peer_time: float | None, own_time: float | None) -> str:
    """A peer's time, and how many times ours it is."""
    if not peer_time or not own_time:
        return text
    return f"{text} ({peer_time / own_time:.1f}×)"


def format_table(title: str, header: Row, rows: list[Row]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in [header, *rows]]
    rule = "|---" * len(header) + "|"
    return "\n".join([f"## {title}", "", lines[0], rule, *lines[1:], ""])
