"""What a report is made of. All text in here is plain: the page escapes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd
from matplotlib.figure import Figure

WIDE, ON_PHONE, NARROW = 9.0, 5.4, 4.4
"""Widths in inches: of a chart that fills the page, of the same on a phone, and in a `Gallery`."""


@dataclass(frozen=True)
class Text:
    text: str
    style: Literal["plain", "note", "heading"] = "plain"
    command: str = ""  # To type, shown after the text


@dataclass(frozen=True)
class Table:
    """Rows to read, and the unrounded `numbers` behind them, which are saved under `name`.

    Attributes:
        folded: A title. With it, the table shows only when that is clicked.
        prose: The cells are words, so they wrap and are set flush left.
    """

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    name: str = ""
    numbers: pd.DataFrame | None = None
    folded: str = ""
    prose: bool = False


@dataclass(frozen=True)
class Chart:
    """A figure. It is drawn from `numbers` alone, and both are saved under `name`."""

    name: str
    caption: str
    numbers: pd.DataFrame
    draw: Callable[[Figure, pd.DataFrame], None]
    size: tuple[float, float] = (NARROW, 3.0)


@dataclass(frozen=True)
class Gallery:
    """Narrow charts, side by side where there is room, under one caption."""

    charts: Sequence[Chart]
    caption: str


@dataclass(frozen=True)
class Branch:
    """A question with its `answers`, or else a conclusion."""

    text: str
    answers: Sequence[tuple[str, "Branch"]] = ()
    stressed: bool = False


@dataclass(frozen=True)
class Outline:
    """A tree to read on the page, and the chart that is saved of it."""

    root: Branch
    chart: Chart


Block = Text | Table | Chart | Gallery | Outline


@dataclass(frozen=True)
class Section:
    """One question and its answer. The `findings` are sentences for the top of the page."""

    title: str
    blocks: Sequence[Block]
    findings: Sequence[str] = ()


@dataclass(frozen=True)
class Tile:
    """A headline figure."""

    label: str
    value: str
    detail: str = ""


@dataclass(frozen=True)
class Page:
    """A whole report.

    Attributes:
        warnings: What a reader must know before the findings, such as that trials failed.
        preface: Which condition the findings are about, or why there are none.
        scope: What the findings rest on, and so how far they reach.
    """

    title: str
    subtitle: str
    tiles: Sequence[Tile]
    sections: Sequence[Section]
    warnings: Sequence[str]
    preface: str
    scope: str

    @property
    def findings(self) -> list[str]:
        found = [finding for section in self.sections for finding in section.findings]
        return [self.preface, *found] if self.preface else found
