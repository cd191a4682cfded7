"""Charts as inline SVG, for a page from `html.page`.

Chart("Torque", x="angle, deg", y="Nm").band(angle, low, high, label="good").line(angle, torque, colour="red").html()
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from lineside.core.records import Floats
from lineside.reports.drawing.axis import Axis
from lineside.reports.drawing.html import Html, tag

COLOURS = ("blue", "red", "green", "amber", "purple", "teal", "brown", "pink", "grey")

_LEFT, _RIGHT, _TOP, _BOTTOM = 68, 18, 10, 42  # margins, in pixels
_MAX_TITLED_POINTS = 2000
_CHARACTER_PX, _AXIS_NAME_PX = 7.2, 24  # the room that the y axis needs for each digit, and for its name
_TICK_CHARACTERS_ON_A_PHONE = 34  # with more along the x axis, a narrow chart shows only every other number


class Chart:
    """One figure, to which marks are added by chained calls. `html` draws it.

    Marks are drawn in the order given, and the axes fit them all. A value that is not a number leaves a gap.
    """

    def __init__(
        self,
        title: str = "",
        *,
        x: str = "",
        y: str = "",
        log_x: bool = False,
        log_y: bool = False,
        x_range: tuple[float, float] | None = None,
        y_range: tuple[float, float] | None = None,
        width: int = 920,
        height: int = 320,
    ) -> None:
        self._title, self._x_name, self._y_name, self._height = title, x, y, height
        self._x = Axis(_LEFT, width - _RIGHT, log_x, x_range)
        self._y = Axis(height - _BOTTOM, _TOP, log_y, y_range)
        self._marks: list[Callable[[], Html]] = []  # drawn last, when the axes are known
        self._legend: dict[str, tuple[str, str]] = {}  # by label, the colour and the look of its key

    def line(
        self,
        x: ArrayLike,
        y: ArrayLike,
        *,
        colour: str = "blue",
        label: str = "",
        dashed: bool = False,
        width: float = 1.6,
        opacity: float = 1,
    ) -> Self:
        """Draw a line through the points."""
        xs, ys = self._x.include(x), self._y.include(y)
        style = f"fill:none;stroke:var(--{colour});stroke-width:{width};opacity:{opacity};stroke-linejoin:round"
        style += ";stroke-dasharray:6 4" if dashed else ""

        def draw() -> Html:
            return tag("path", d=_path(self._x.place(xs), self._y.place(ys)), style=style)

        return self._add(draw, label, colour, "dashed" if dashed else "line")

    def band(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, *, colour: str = "green", label: str = "") -> Self:
        """Shade the area between `low` and `high`."""
        xs = self._x.include(x)
        lows, highs = (np.broadcast_to(self._y.include(edge), xs.shape) for edge in (low, high))
        known = np.isfinite([xs, lows, highs]).all(axis=0)
        around = np.concatenate([xs[known], xs[known][::-1]]), np.concatenate([lows[known], highs[known][::-1]])

        def draw() -> Html:
            outline = _path(self._x.place(around[0]), self._y.place(around[1]))
            return tag("path", d=outline, style=f"fill:var(--{colour});opacity:.2")

        return self._add(draw, label, colour)

    def points(
        self,
        x: ArrayLike,
        y: ArrayLike,
        *,
        colour: str = "blue",
        label: str = "",
        radius: float = 2.5,
        opacity: float = 0.85,
        titles: Sequence[str] = (),
    ) -> Self:
        """Draw dots. `titles` show when the pointer rests on a point."""
        xs, ys = self._x.include(x), self._y.include(y)

        def draw() -> Html:
            spots = np.column_stack([self._x.place(xs), self._y.place(ys)])
            known = np.isfinite(spots).all(axis=1)
            # A dot is a line of no length with round ends, which stays round however wide the chart is drawn.
            style = f"stroke:var(--{colour});stroke-width:{2 * radius};stroke-linecap:round;opacity:{opacity}"
            if 0 < len(titles) <= _MAX_TITLED_POINTS:
                titled = (
                    tag("path", tag("title", titles[i]), d=_dot(*spots[i].round(1)))
                    for i in np.flatnonzero(known).tolist()
                )
                return tag("g", *titled, style=style)
            # One dot for each pixel, however many points share it. As complex numbers, pairs are quick to compare.
            dots = np.unique(spots[known].round(0 if len(spots) > _MAX_TITLED_POINTS else 1) @ [1, 1j])
            return tag("path", d="".join(_dot(dot.real, dot.imag) for dot in dots.tolist()), style=style)

        return self._add(draw, label, colour, "dot")

    def bars(self, edges: ArrayLike, heights: ArrayLike, *, colour: str = "blue", label: str = "") -> Self:
        """Draw a histogram, which has one more edge than heights."""
        xs, ys = self._x.include(edges), self._y.include(heights)
        self._y.include([0])

        def draw() -> Html:
            sides, tops = self._x.place(xs), self._y.place(ys)
            floor = np.nan_to_num(self._y.place(np.zeros(1)), nan=self._y.start)[0]
            boxes = (
                f"M{left:.1f} {floor:.1f}V{top:.1f}H{right:.1f}V{floor:.1f}z"
                for left, right, top in zip(sides[:-1], sides[1:], tops, strict=True)
                if math.isfinite(left + right + top)
            )
            return tag("path", d="".join(boxes), style=f"fill:var(--{colour});opacity:.6;stroke:var(--paper)")

        return self._add(draw, label, colour)

    def rule(
        self,
        *,
        x: float | None = None,
        y: float | None = None,
        colour: str = "grey",
        label: str = "",
        dashed: bool = True,
    ) -> Self:
        """Draw a line right across the chart, at this `x` or this `y`."""
        at = self._y.include(math.nan if y is None else y) if x is None else self._x.include(x)
        style = f"stroke:var(--{colour});stroke-width:1.3" + (";stroke-dasharray:6 4" if dashed else "")

        def draw() -> Html:
            if x is None:
                ends = np.array([self._x.start, self._x.end]), self._y.place(at).repeat(2)
            else:
                ends = self._x.place(at).repeat(2), np.array([self._y.start, self._y.end])
            return tag("path", d=_path(*ends), style=style)

        return self._add(draw, label, colour, "dashed" if dashed else "line")

    def _add(self, draw: Callable[[], Html], label: str, colour: str, look: str = "area") -> Self:
        """Keep a mark for `html` to draw, and give its label a key in the legend."""
        self._marks.append(draw)
        if label:
            self._legend.setdefault(label, (colour, look))
        return self

    def html(self) -> Html:
        """Return the figure. Its marks stretch to the reader's screen, and its text keeps its size."""
        left, right, bottom, top = self._x.start, self._x.end, self._y.start, self._y.end
        y_ticks = self._y.ticks(50)
        margin = round(_AXIS_NAME_PX + _CHARACTER_PX * max((len(text) for _, text in y_ticks), default=0))
        marks = tag(
            "svg",
            *(draw() for draw in self._marks),
            viewBox=f"{left} {top} {right - left} {bottom - top}",
            preserveAspectRatio="none",
            y=top,
            width="100%",
            height=bottom - top,
        )
        drawing = tag(
            "svg",
            *self._x_axis(),
            *self._y_axis(y_ticks, margin),
            marks,
            width="100%",
            height=self._height,
            role="img",
            aria_label=self._title,
        )
        keys = (
            tag("span", tag("i", class_=look, style=f"color:var(--{colour})"), label)
            for label, (colour, look) in self._legend.items()
        )
        return tag(
            "figure",
            tag("figcaption", self._title),
            tag("div", drawing, class_="plot", style=f"padding-left:{margin}px"),
            tag("div", *keys, class_="legend"),
        )

    def _x_axis(self) -> Iterator[Html]:
        ticks, bottom = self._x.ticks(110), self._y.start
        is_crowded = sum(len(text) + 1 for _, text in ticks) > _TICK_CHARACTERS_ON_A_PHONE
        for index, (place, text) in enumerate(ticks):
            at = f"{(place - self._x.start) / (self._x.end - self._x.start):.2%}"
            yield tag("line", x1=at, x2=at, y1=self._y.end, y2=bottom, class_="grid")
            spare = "spare" if is_crowded and index % 2 else None
            yield tag("text", text, x=at, y=bottom + 16, text_anchor="middle", class_=spare)
        yield tag("text", self._x_name, x="50%", y=self._height - 6, text_anchor="middle")

    def _y_axis(self, ticks: list[tuple[float, str]], margin: int) -> Iterator[Html]:
        for place, text in ticks:
            yield tag("line", x1=0, x2="100%", y1=f"{place:.1f}", y2=f"{place:.1f}", class_="grid")
            yield tag("text", text, x=-6, y=f"{place + 4:.1f}", text_anchor="end")
        turned = f"translate({11 - margin} {(self._y.start + self._y.end) / 2})rotate(-90)"
        yield tag("text", self._y_name, transform=turned, text_anchor="middle")


def _dot(x: float, y: float) -> str:
    return f"M{x:g} {y:g}h.01"


def _path(xs: Floats, ys: Floats) -> str:
    """Return the SVG path of a line, which breaks at each value that is not a number."""
    known = np.isfinite(xs + ys)
    starts = known & ~np.concatenate([[False], known[:-1]])
    keep = known & (starts | _outline(xs, ys))
    steps = zip(starts[keep].tolist(), xs[keep].tolist(), ys[keep].tolist(), strict=True)
    return "".join(f"{'M' if start else 'L'}{x:.1f} {y:.1f}" for start, x, y in steps)


def _outline(xs: Floats, ys: Floats) -> np.typing.NDArray[np.bool_]:
    """Flag the points that show: of each run in one column of pixels, the ends, the highest and the lowest."""
    run = np.cumsum(np.diff(xs.round(), prepend=np.nan) != 0)
    ends = (np.diff(run, prepend=-1) != 0) | (np.diff(run, append=-1) != 0)
    keep = ends.copy()
    keep[np.lexsort((ys, run))[ends]] = True
    return np.asarray(keep)
