"""Tables and templates for the pages that are generated."""

from pathlib import Path
from string import Template


def table(rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]])


def fill(template: str, **parts: object) -> str:
    return Template(Path(__file__).with_name(template).read_text()).substitute(parts)
