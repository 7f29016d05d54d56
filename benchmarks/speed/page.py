"""Keeps measured rows in a Markdown page, between `<!-- name -->` and `<!-- /name -->`."""

from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/benchmarks.md"


def figure_text(value: float) -> str:
    return f"{value:.0f}" if value >= 10 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def seconds_text(seconds: float) -> str:
    return f"{figure_text(seconds)} s" if seconds >= 1 else f"{figure_text(1e3 * seconds)} ms"


def update_page(page: Path, name: str, header: str, row: str) -> None:
    """Put `row` in place of the one with the same first cell, or else last. Others stay."""
    opening, closing = f"<!-- {name} -->\n", f"<!-- /{name} -->\n"
    text = page.read_text() if page.exists() else ""
    if opening not in text:
        text += f"\n{opening}{closing}"
    before, rest = text.split(opening)
    table, after = rest.split(closing)
    lines = [*table.strip().splitlines()[2:], row]
    rows = {line.split("|")[1]: line for line in lines}.values()
    rule = "|---" * (header.count("|") - 1) + "|"
    page.write_text("\n".join([before + opening, header, rule, *rows, "", closing + after]))
