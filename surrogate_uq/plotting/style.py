"""The axes, labels and legends that all figures share."""

import re
import textwrap
from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.ticker import FixedFormatter, FixedLocator, FuncFormatter
from matplotlib.transforms import ScaledTranslation

from ..core.figure import Figure
from ..core.glossary import PLOTTED, Glossary, with_unit

FULL_WIDTH = 10.0  # inches
_LETTERS_PER_INCH = 12  # at 10 points
_LONG_NAME = 26  # letters; rows with longer names need the full width
_MOST_LINES = 3
_HYPHEN = "\N{HYPHEN}"  # unlike a minus, it is no part of a name
_OURS = "surrogate_uq"  # marks a figure that may be resized


def axes(ax: Axes | None) -> Axes:
    """The given axes, or those of a new figure."""
    return panels(ax, 1)[0]


def panels(ax: Any, n: int, columns: int = 3, height: float = 2.9) -> list[Axes]:
    """`n` axes: the given ones, or a grid in a new figure."""
    if ax is not None:
        given = [ax] if isinstance(ax, Axes) else list(getattr(ax, "flat", ax))
        if len(given) < n:
            raise ValueError(f"This plot has {n} panels, but ax= holds {len(given)} axes.")
        return given[:n]
    columns = 2 if n == 4 else min(n, columns)
    rows = -(-n // columns)
    size = (6.4, 4.0) if n == 1 else (3.8 * columns, height * rows)
    figure = plt.figure(figsize=size, layout="constrained", gid=_OURS)
    grid = [figure.add_subplot(rows, columns, k + 1) for k in range(n)]
    for each in grid:
        each.spines[["top", "right"]].set_visible(False)
    return grid


def unwrapped(grid: list[Axes], units: bool = True) -> Any:
    """What a plot returns: the axes of its only panel, or the list of several.

    Axes get their units. In a figure that `axes` or `panels` made, long labels are fitted.
    """
    for ax in grid * units:
        _add_units(ax)
    if grid[0].figure.get_gid() == _OURS:
        fit_labels(grid[0].figure)
    return grid[0] if len(grid) == 1 else grid


def with_legend(grid: list[Axes], **style: Any) -> Any:
    """`unwrapped`, with a legend on the first panel."""
    legend(grid[0], **style)
    return unwrapped(grid)


def quantity(words: str, name: str, power: int = 1) -> str:
    """The label of an axis that shows a statistic of `name`, with its unit."""
    return text(with_unit(words, PLOTTED.get(Glossary()).unit(name, power)))


def figure_label(figure: Figure, prefix: str = "") -> str:
    """The `quantity` that a figure is of."""
    return quantity(prefix + figure.words, figure.output, figure.power)


def _add_units(ax: Axes) -> None:
    """Put the unit on each axis that shows a name or its density. The artist keeps the name."""
    across, up = (_plain(label) for label in (ax.get_xlabel(), ax.get_ylabel()))
    unit = PLOTTED.get(Glossary()).unit
    units = unit(across), unit(across, -1) if up == "density" else unit(up)
    for label, bare, own in zip((ax.xaxis.label, ax.yaxis.label), (across, up), units):
        if own:
            label.set(text=text(with_unit(bare, own)), label=bare)


def legend(ax: Axes, **style: Any) -> None:
    """A legend on a pale ground, since marks may cross it."""
    ax.legend(**{"fontsize": "small", "framealpha": 0.9, "edgecolor": "none"} | style)


def legend_above(ax: Axes, columns: int = 2, title: str = "") -> None:
    legend(ax, ncols=columns, title=title, loc="lower center", bbox_to_anchor=(0.5, 1))


def legend_below(ax: Axes, *, column_inches: float) -> None:
    """A legend under the axis label, where it hides neither curves nor a title."""
    columns = max(1, int(ax.bbox.width / ax.figure.dpi / column_inches))
    below = ax.transAxes + ScaledTranslation(0, -0.42, ax.figure.dpi_scale_trans)
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
    legend(ax, ncols=columns, columnspacing=1, **place)


def text(label: Any) -> str:
    """A user's name as a label: never mathtext, and never hidden from a legend."""
    plain = str(label).replace("$", r"\$")
    return f" {plain}" if plain.startswith("_") else plain


def wrapped(label: str, width: int) -> str:
    """`text` in lines broken after spaces and underscores. A very long label loses its middle."""
    lines = [""]
    for word in re.findall(rf"[^ _]{{1,{width}}}[ _]*|[ _]+", label):
        if len(lines[-1] + word.rstrip()) > width and lines[-1]:
            lines[-1] += "" if lines[-1].endswith((" ", "_")) else _HYPHEN
            lines.append("")
        lines[-1] += word
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES - 1 :] = [f"…{label[1 - width :]}"]
    return text("\n".join(lines))


def _plain(label: str) -> str:
    """The inverse of `wrapped`."""
    return re.sub(rf"^ (?=_)|(?<=[ _])\n|{_HYPHEN}\n", "", label).replace(r"\$", "$")


def _row_names(ax: Axes) -> list[str]:
    """The labels along the vertical axis, where they are names and not numbers."""
    named = isinstance(ax.yaxis.get_major_formatter(), FuncFormatter | FixedFormatter)
    fixed = isinstance(ax.yaxis.get_major_locator(), FixedLocator)
    return [_plain(tick.get_text()) for tick in ax.get_yticklabels()] if named and fixed else []


def _multiplier(ax: Axes) -> str:
    """Such as "1e-5", at the end of the horizontal axis."""
    formatter = ax.xaxis.get_major_formatter()
    formatter.set_locs(list(ax.get_xticks()))
    return formatter.get_offset()


def fit_labels(figure: Any, descriptions: Mapping[str, str] | None = None) -> None:
    """Wrap the labels to their panels, and make the figure as large as its named rows need.

    An axis that shows a name gets that name's text from `descriptions` below its label.
    """
    grid = [ax for ax in figure.axes if ax.get_subplotspec() is not None]
    if not grid:
        return
    rows, columns = grid[0].get_subplotspec().get_topmost_subplotspec().get_geometry()[:2]
    width, height = figure.get_size_inches() / (columns, rows)
    if columns == 1 and any(len(name) > _LONG_NAME for ax in grid for name in _row_names(ax)):
        width = FULL_WIDTH
    letters, needed = _LETTERS_PER_INCH * 10 / plt.rcParams["font.size"], height
    for ax in grid:
        across = width - 0.7
        if names := [wrapped(name, int(0.42 * width * letters)) for name in _row_names(ax)]:
            ax.set_yticks(ax.get_yticks(), names)
            across = width - 0.3 - max(map(len, "\n".join(names).split("\n"))) / letters
            tallest = max(name.count("\n") for name in names) + 1
            needed = max(needed, 1.1 + len(names) * (0.04 + 0.155 * tallest))
        beside = 2 * (len(_multiplier(ax)) / letters)  # it stands on the label's first line
        room = {
            ax.xaxis.label: across - beside,
            ax.yaxis.label: height - 0.6,
            ax.title: across / 1.15,
        }
        for label, inches in room.items():
            if re.search(r"(?<!\\)\$", label.get_text()):  # a formula of our own
                continue
            most, words = max(int(inches * letters), 12), _plain(label.get_text())
            remark = (descriptions or {}).get(label.get_label() or words, "")
            remark = textwrap.shorten(remark, most, placeholder="…")
            label.set_text("\n".join(wrapped(part, most) for part in (words, remark) if part))
    figure.set_size_inches(width * columns, needed * rows)
