"""Task return and each outcome against spend: what is lost by spending less."""

from dataclasses import replace
from functools import partial
from itertools import cycle

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator, SymmetricalLogLocator

from lookout.evaluation.report.blocks import WIDE, Block, Chart, Gallery, Section
from lookout.evaluation.report.drawing import BLUE, INK, MUTED, ORANGE, PALETTE, label, margins
from lookout.evaluation.report.naming import arm_name, variant_of
from lookout.evaluation.report.subject import Subject
from lookout.evaluation.report.wording import capitalized, compared, metric_name, number, sign_of
from lookout.evaluation.study import LEARNED, Condition, Study, arm_table
from lookout.evaluation.study.comparisons import arms_in, difference

_LOOKS = {  # Colour and marker
    "full": (INK, "s"),
    "none": (MUTED, "X"),
    "random": ("#cc79a7", "v"),
    "every": ("#009e73", "^"),
    "fixed": ("#e69f00", "P"),
    "fixed-any": ("#6a51a3", "p"),
}
_MOST_POINTS_NAMED = 8


def section(subject: Subject) -> Section:
    reference = _reference(subject)
    table = arm_table(_billed_at(subject.study, reference) if reference else subject.study)
    table = table[table["kind"] != "without"]
    variants = {c.name: variant_of(c) for c in subject.study.record.conditions}
    series = [
        ", ".join(filter(None, [arm_name(subject, arm), variants[condition] * (arm == LEARNED)]))
        for condition, arm in zip(table["condition"], table["arm"], strict=True)
    ]
    table = table.assign(series=series)
    spend = table[table["metric"] == "cost"][["condition", "arm", "mean", "low", "high"]]
    spend = spend.rename(columns={part: f"spend_{part}" for part in ("mean", "low", "high")})
    table = table.merge(spend, on=["condition", "arm"])

    axis = "spend an episode" + (f", billed as at {reference.name}" if reference else "")
    charts = []
    for metric in subject.compared_metrics:
        name, is_first = metric_name(metric), metric == "task_return"
        draw = partial(_draw, title=f"{capitalized(name)} against spend", axis=axis, full=is_first)
        numbers = table[table["metric"] == metric]
        caption = f"{capitalized(name)} against spend."
        if is_first:
            caption += f" Up and to the left is better. {_reading_aid(subject)}"
            charts.append(Chart("frontier", caption, numbers, draw, (WIDE, 4.4)))
        else:
            draw = partial(draw, title=capitalized(name))
            charts.append(Chart(f"outcome {name}", caption, numbers, draw))
    blocks: list[Block] = [charts[0]]
    if charts[1:]:
        caption = "Each outcome against spend, marked as above. A yes or no is a share of episodes."
        blocks.append(Gallery(charts[1:], caption))
    return Section("What the spend buys", blocks, _findings(subject, spend, reference))


def _reading_aid(subject: Subject) -> str:
    if subject.is_sweep:
        return "Hollow marks rest on one seed, so their intervals say nothing about training."
    return (
        "Apart from the task's own rules, the other points are this run's player with another "
        "observer. It was not trained for them, so they understate what those could reach."
    )


def _reference(subject: Subject) -> Condition | None:
    """Where prices differ, the condition at whose prices all spend is shown, to be comparable."""
    conditions = subject.study.record.conditions
    if all(condition.prices == subject.featured.prices for condition in conditions):
        return None
    return next(c for c in (subject.featured, *conditions) if any(c.prices.values()))


def _billed_at(study: Study, reference: Condition) -> Study:
    episodes, cost = study.episodes, study.episodes["cost"]
    for name, price in reference.prices.items():
        changes = {c.name: price - c.prices.get(name, price) for c in study.record.conditions}
        cost = cost + episodes[f"orders_{name}"] * episodes["condition"].map(changes)
    return replace(study, episodes=episodes.assign(cost=cost.clip(lower=0)))


def _findings(subject: Subject, spend: pd.DataFrame, reference: Condition | None) -> list[str]:
    """Between the ends of the frontier that the featured condition lies on."""
    line = [c.name for c in subject.conditions if variant_of(c) == variant_of(subject.featured)]
    spent = spend[spend["arm"] == LEARNED].set_index("condition")["spend_mean"][line]
    most, least = str(spent.idxmax()), str(spent.idxmin())
    if most == least:
        return []
    arms = arms_in(subject.study, subject.study.episodes)
    learned = {trial.condition: part for trial, part in arms if trial.arm == LEARNED}
    changes = {m: difference(learned[least], learned[most], m) for m in subject.compared_metrics}
    text = (
        f"From {most} to {least}, spend goes from {number(spent[most])} to {number(spent[least])}"
        f"{f' (both billed as at {reference.name})' if reference else ''}, and task return is "
        f"{compared(changes.pop('task_return'))}."
    )
    clear = [f"{metric_name(m)} is {compared(c)}" for m, c in changes.items() if sign_of(c)]
    return [text + (f" Of the outcomes, {'; '.join(clear)}." if clear else "")]


def _draw(figure: Figure, numbers: pd.DataFrame, title: str, axis: str, full: bool) -> None:
    """The `full` chart has the legend and names its points."""
    axes, handles, names = figure.subplots(), [], []
    learned_colours = cycle([BLUE, "#56b4e9", "#0a2c57", *PALETTE[2:]])
    rule_markers = cycle("D*hd><")
    is_one_line = numbers[numbers["arm"] == LEARNED]["series"].nunique() <= 1
    for name, points in numbers.groupby("series", sort=False):
        points, kind = points.sort_values("spend_mean"), points["kind"].iloc[0]
        if kind == "learned":
            colour, marker = next(learned_colours), "o"
        else:
            colour, marker = _LOOKS.get(kind) or (ORANGE, next(rule_markers))
        x, y, top = points["spend_mean"], points["mean"], 3 + (kind == "learned")
        joined = len(points) > 1 and (kind == "learned" or is_one_line)
        look = {"color": colour, "marker": marker, "markersize": 6.5, "zorder": top}
        width = (2.0 if kind == "learned" else 0.9) * joined
        handles += axes.plot(x, y, linewidth=width, **look)
        errors = margins(points), margins(points, "spend_")
        axes.errorbar(x, y, *errors, fmt="none", ecolor=colour, elinewidth=1, alpha=0.6)
        lone = points["seeds"] == 1
        axes.plot(x[lone], y[lone], linewidth=0, markerfacecolor="white", **look)
        if lone.all():
            handles[-1].set_markerfacecolor("white")
        names.append(label(str(name), 30, lines=2))
    _scale_spend(axes, numbers)
    axes.set(xlabel=label(axis + _log_note(axes), 100 if full else 56), title=label(title, 44))
    if full:
        seeds = numbers["seeds"].max()
        about = (
            "One seed; 95% intervals\nover episodes"
            if seeds == 1
            else (f"95% intervals over\n{seeds} seeds and the episodes")
        )
        axes.set_ylabel("task return")
        legend = {"title": about, "alignment": "left", "labelspacing": 0.8}
        axes.legend(handles, names, loc="upper left", bbox_to_anchor=(1.01, 1), **legend)
        _name_points(axes, numbers[numbers["arm"] == LEARNED], is_one_line)


def _scale_spend(axes: Axes, numbers: pd.DataFrame) -> None:
    """Measuring everything may cost so much that all else would be a smudge at 0."""
    spend = numbers["spend_mean"]
    learned = spend[(numbers["arm"] == LEARNED) & (spend > 0)]
    if len(learned) and spend.max() > 6 * learned.median():
        knee = float(f"{max(learned.min(), learned.median() / 10):.0e}")
        axes.set_xscale("symlog", linthresh=knee, linscale=0.5)
        ticks = SymmetricalLogLocator(base=10, linthresh=knee / 10, subs=(1, 2, 5))
        values = [t for t in ticks.tick_values(knee, spend.max()) if knee <= t <= spend.max() * 1.2]
        axes.set_xticks([0, *values[:: 1 + len(values) // 9]])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
        axes.set_xlim(-knee / 5, numbers[["spend_mean", "spend_high"]].max().max() * 1.25)


def _log_note(axes: Axes) -> str:
    return " (log scale)" if axes.get_xscale() == "symlog" else ""


def _name_points(axes: Axes, learned: pd.DataFrame, is_one_line: bool) -> None:
    if is_one_line and 1 < len(learned) <= _MOST_POINTS_NAMED:
        axes.margins(y=0.15)
        points = learned.sort_values("spend_mean")[["condition", "spend_mean", "mean"]]
        for place, (name, x, y) in enumerate(points.itertuples(index=False)):
            style = {"color": BLUE, "fontsize": 8, "ha": "center", "textcoords": "offset points"}
            axes.annotate(label(name, 24), (x, y), xytext=(0, 12 + 11 * (place % 2)), **style)
