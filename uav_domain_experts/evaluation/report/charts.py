"""The report's charts, as SVG images. In an image, nobody's text can act as markup or script."""

import base64
import io
import itertools
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from uav_domain_experts.evaluation.assessment import Result
from uav_domain_experts.evaluation.attributes import AttributeCurve
from uav_domain_experts.evaluation.boxes import Floats, Mask
from uav_domain_experts.evaluation.report.profiles import Profile
from uav_domain_experts.evaluation.runs import Outcome
from uav_domain_experts.evaluation.thresholds import Curve

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7a5195", "#8c6d31")
"""Okabe and Ito's first, which stay apart for colour-blind eyes."""
INK, _FAINT, _GAP = "#1c2733", "#e3e8ee", "#f9d3cf"
_MOST_POINTS = 1500
_LONGEST_LABEL = 40


@contextmanager
def chart_style() -> Iterator[None]:
    """Charts are drawn inside this."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        # The browser sets the text, in fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        matplotlib.rcdefaults()
        matplotlib.rc("svg", fonttype="none", hashsalt="report")
        matplotlib.rc("text", parse_math=False, color=INK)
        matplotlib.rc("font", size=9)
        matplotlib.rc("axes", grid=True, axisbelow=True, edgecolor="#9aa7b4", labelcolor=INK)
        matplotlib.rc("axes.spines", top=False, right=False)
        matplotlib.rc("grid", color=_FAINT)
        matplotlib.rc("legend", frameon=False)
        yield


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def new_figure(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")


def as_image(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return data_url("image/svg+xml", buffer.getvalue())


def shortened(text: str) -> str:
    """Short, and free of the control characters that XML forbids."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"


def profile_chart(profiles: Sequence[Profile]) -> str:
    figure = new_figure(11, 2.7)
    panels = figure.subplots(1, len(profiles), sharey=True, squeeze=False)[0]
    for axes, profile in zip(panels, profiles, strict=True):
        places = [place for place, _ in profile.points]
        axes.plot(places, [s.ap50 for _, s in profile.points], "o-", c=COLOURS[0], label="AP50")
        axes.plot(places, [s.ap for _, s in profile.points], "s--", c=COLOURS[1], label="AP", ms=5)
        axes.set(xlabel=profile.label, ylim=(0, 104))
    panels[0].legend(loc="lower left", ncols=2)
    return as_image(figure)


def attribute_charts(results: Sequence[Result]) -> list[str]:
    """A panel for each attribute, three in a row, with a line for each run."""
    panels = list(zip(*(result.curves for result in results), strict=True))
    names = [shortened(result.run.name) for result in results]
    return [_attribute_row(panels[i : i + 3], names) for i in range(0, len(panels), 3)]


def _attribute_row(panels: Sequence[Sequence[AttributeCurve]], names: Sequence[str]) -> str:
    figure = new_figure(11, 3.0)
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, curves in zip(row, panels, strict=True):
        for curve, colour, marker in zip(curves, itertools.cycle(COLOURS), itertools.cycle("os^")):
            steps = curve.steps
            axes.plot(
                [s.mean for s in steps], [s.ap50 for s in steps], f"{marker}-", c=colour, ms=5
            )
        axes.set(xlabel=shortened(curves[0].title), ylim=(-3, 104))
    row[0].set_ylabel("AP50")
    figure.legend(row[0].lines, names, loc="outside upper center", ncols=min(len(names), 4))
    return as_image(figure)


def precision_recall_chart(result: Result) -> str:
    """The commonest classes, each with a dot at the threshold."""
    figure = new_figure(4.4, 3.6)
    axes = figure.subplots()
    classes = result.scores.classes
    names = sorted((n for n in classes if classes[n].objects), key=lambda n: -classes[n].objects)
    lines = []
    for name, colour in zip(names, COLOURS, strict=False):
        curve, point = Curve.of(result.matches, name), result.by_class[name]
        rows = np.flatnonzero(np.diff(curve.hits, prepend=0))
        rows = np.append(rows[:: 1 + len(rows) // 300], np.arange(len(curve.hits))[-1:])
        hits, alarms = curve.hits[rows], curve.false_alarms[rows]
        lines += axes.plot(
            100 * hits / curve.objects, 100 * hits / np.maximum(hits + alarms, 1), c=colour
        )
        if point.recall is not None and point.precision is not None:
            axes.plot(point.recall, point.precision, "o", c=colour, mec="white", ms=7)
    axes.set(xlabel="Recall, %", ylabel="Precision, %", xlim=(0, 102), ylim=(0, 103))
    axes.legend(lines, [shortened(name) for name in names[: len(lines)]], loc="lower left")
    return as_image(figure)


def latency_chart(latencies_ms: Floats) -> str:
    """The slowest 1 % share the last bar."""
    figure = new_figure(6, 2.2)
    axes = figure.subplots()
    limit_ms = max(1.25 * float(np.percentile(latencies_ms, 99)), 0.1)
    axes.hist(np.minimum(latencies_ms, limit_ms), bins=50, range=(0, limit_ms), color=COLOURS[0])
    axes.set(xlabel="Milliseconds", ylabel="Frames")
    return as_image(figure)


def timeline_chart(outcomes: Sequence[Outcome]) -> str:
    """Against time where the stamps rise, and else against the frame's number.

    A value that no frame has gets no panel.
    """
    stamps_ns = [outcome.stamp_ns for outcome in outcomes if outcome.stamp_ns is not None]
    timed = len(stamps_ns) == len(outcomes) > 1 and bool((np.diff(stamps_ns) > 0).all())
    places = (np.array(stamps_ns) - stamps_ns[0]) / 1e9 if timed else np.arange(len(outcomes)) + 1.0
    starts = np.arange(0, len(outcomes), 1 + len(outcomes) // _MOST_POINTS)
    edges = np.append(places[starts], places[-1] + (np.median(np.diff(places)) if timed else 1))
    judged = np.array([outcome.detections is not None for outcome in outcomes])

    series = {
        "Altitude, m": np.array([outcome.state.altitude_m for outcome in outcomes], float),
        "Pitch, °": np.array([outcome.state.pitch_deg for outcome in outcomes], float),
    }
    series = {label: values for label, values in series.items() if not np.isnan(values).all()}

    figure = new_figure(11, 1.2 + 1.3 * len(series))
    figure.subplots(1 + len(series), sharex=True, height_ratios=[1] + [3] * len(series))
    band, *panels = figure.axes
    experts = np.array(
        ["" if o.detections is None else o.detections.expert for o in outcomes], object
    )
    used = list(dict.fromkeys(experts[judged]))
    legend = []
    for name, colour in zip(used, itertools.cycle(COLOURS)):
        _shade(band, edges, experts[starts] == name, colour)
        legend.append(Patch(color=colour, label=shortened(name)))
    if not judged.all():
        _shade(band, edges, np.logical_or.reduceat(~judged, starts), INK, share=0.35)
        legend.append(Patch(color=INK, label="no result"))
    band.set(yticks=[], xlim=edges[[0, -1]])
    band.set_ylabel("Expert", rotation=0, ha="right", va="center")
    band.grid(False)

    any_gap = False
    for axes, (label, values) in zip(panels, series.items(), strict=True):
        gaps = np.logical_or.reduceat(judged & np.isnan(values), starts)
        shown = judged[starts]
        axes.plot(edges[:-1][shown], values[starts][shown], c=INK, lw=1.4 if timed else 0.7)
        axes.set_ylabel(label)
        _shade(axes, edges, gaps, _GAP)
        any_gap |= bool(gaps.any())
    if any_gap:
        legend.append(Patch(color=_GAP, label="no telemetry"))
    figure.axes[-1].set_xlabel("Seconds" if timed else "Frame")
    labels = [str(patch.get_label()) for patch in legend]
    figure.legend(legend, labels, loc="outside upper center", ncols=min(len(legend), 5))
    return as_image(figure)


def _shade(axes: Axes, edges: Floats, chosen: Mask, colour: str, share: float = 1.0) -> None:
    """Fill each stretch of chosen columns, up to a share of the panel's height."""
    turns = edges[np.flatnonzero(np.diff(chosen, prepend=False, append=False))].reshape(-1, 2)
    if len(turns):
        spans = [(start, end - start) for start, end in turns]
        axes.broken_barh(
            spans, (0, share), color=colour, lw=0, transform=axes.get_xaxis_transform()
        )
