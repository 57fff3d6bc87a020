"""What is lost without each measurement: when it is withheld, and after retraining without it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lookout.evaluation.bench import Bench
from lookout.evaluation.report.blocks import WIDE, Block, Chart, Section, Table, Text
from lookout.evaluation.report.drawing import BLUE, INK, ORANGE, margins, name_rows
from lookout.evaluation.report.subject import Subject
from lookout.evaluation.report.wording import (
    capitalized,
    count,
    estimates,
    listed,
    metric_name,
    sign_of,
    size_of,
    with_interval,
)
from lookout.evaluation.study import Estimate, estimate, worth_table
from lookout.evaluation.withholding import still_mandatory, withholding

_MOST_WITHHELD = 20


def section(subject: Subject) -> Section | None:
    benches, blocks, findings = subject.featured_benches, list[Block](), []
    metrics = ["net_return", "cost", *subject.compared_metrics]
    if len(withheld := withheld_losses(benches, metrics)):
        blocks += [
            Text("Withheld from the trained pair", "heading"),
            Text(
                f"The pair{subject.where()} plays the same episodes while one measurement is "
                "refused. This shows how much it relies on each. It had no chance to adapt, so "
                "the loss may be far larger than the measurement's worth."
            ),
            *_shown("withheld", withheld, metrics, BLUE),
            *_remarks(benches, withheld),
        ]
        findings.append(_finding(withheld, f"With no retraining{subject.where()}", "withholding"))

    retrained = worth_table(subject.study)
    featured = retrained[retrained["condition"] == subject.featured.name]
    if blocks or len(retrained):
        blocks.append(Text("After retraining without it", "heading"))
    if len(featured):
        blocks.append(
            Text(
                f"A new pair is trained{subject.where()} with one measurement off sale, so others "
                "can stand in for it. This is the measure of what each is worth."
            )
        )
        blocks += _shown("retrained", featured, metrics, ORANGE)
        findings.append(_finding(featured, f"After retraining{subject.where()}", "doing without"))
    if len(retrained) > len(featured):
        blocks.append(_by_condition(retrained))
    if blocks and not len(retrained):
        blocks.append(Text("Not measured. lookout sweep with --drop-each does that."))
    return Section("What is lost without each", blocks, findings) if blocks else None


def withheld_losses(benches: Sequence[Bench], metrics: list[str]) -> pd.DataFrame:
    """With minus without, for the measurements bought most, and for all other bought together."""
    names = benches[0].terms.catalogue.measurement_names if benches else []
    orders = {name: sum(b.results[f"orders_{name}"].sum() for b in benches) for name in names}
    bought = sorted(filter(orders.__getitem__, names), key=lambda name: -orders[name])
    groups = {name: [name] for name in bought[:_MOST_WITHHELD]}
    if rest := bought[_MOST_WITHHELD:]:
        groups[rest[0] if len(rest) == 1 else f"the other {len(rest):,} together"] = rest
    rows = []
    for name, members in groups.items():
        without = [replace(b, terms=withholding(b.terms, members)).results for b in benches]
        for metric in metrics:
            losses = [b.results[metric] - w[metric] for b, w in zip(benches, without, strict=True)]
            loss = estimate(np.array(losses, np.float64))
            rows.append({"measurement": name, "metric": metric, **loss._asdict()})
    return pd.DataFrame(rows, columns=["measurement", "metric", *Estimate._fields])


def _net_losses(losses: pd.DataFrame) -> pd.DataFrame:
    net = losses[losses["metric"] == "net_return"]
    return net.sort_values("mean", ascending=False, kind="stable")


def _shown(name: str, losses: pd.DataFrame, metrics: list[str], colour: str) -> list[Block]:
    net, found = _net_losses(losses), estimates(losses, "measurement", "metric")

    def draw(figure: Figure, numbers: pd.DataFrame) -> None:
        axes, places = figure.subplots(), range(len(numbers))
        axes.barh(places, numbers["mean"], 0.6, color=colour, xerr=margins(numbers), ecolor=INK)
        axes.axvline(0, color=INK, linewidth=0.8)
        axes.use_sticky_edges = False
        name_rows(axes, numbers["measurement"].tolist())
        one_seed = " (one seed)" * bool((numbers["seeds"] == 1).any())
        axes.set_xlabel(
            f"net return lost when {name}{' without it' * (name == 'retrained')}{one_seed}"
        )

    net = net[: _MOST_WITHHELD + 1]
    caption = "Net return with the measurement, minus net return without it."
    rows = [
        [measurement, *(with_interval(found[measurement, metric], True) for metric in metrics)]
        for measurement in net["measurement"]
    ]
    headers = ["With minus without", *(capitalized(metric_name(metric)) for metric in metrics)]
    return [
        Chart(name, caption, net, draw, (WIDE, 0.8 + 0.28 * len(net))),
        Table(headers, rows, f"{name} all", losses, folded="The same for spend and each outcome"),
    ]


def _remarks(benches: Sequence[Bench], losses: pd.DataFrame) -> list[Text]:
    terms, remarks = benches[0].terms, []
    names = terms.catalogue.measurement_names
    unused = [n for n in names if not any(b.results[f"orders_{n}"].any() for b in benches)]
    if unused:
        remarks.append(f"Never ordered in these episodes, and so not tried: {listed(unused)}.")
    if mandatory := still_mandatory(withholding(terms, names)):
        remarks.append(f"Safety rules still order {listed(mandatory)} when they require it.")
    return [Text(remark, "note") for remark in remarks]


def _by_condition(retrained: pd.DataFrame) -> Table:
    net = _net_losses(retrained)
    found, conditions = estimates(net, "measurement", "condition"), retrained["condition"].unique()
    rows = [
        [name, *(with_interval(found.get((name, condition)), True) for condition in conditions)]
        for name in net["measurement"].unique()
    ]
    headers, title = ["Net return lost", *conditions], "The loss after retraining in each condition"
    return Table(headers, rows, "retrained by condition", retrained, title)


def _finding(losses: pd.DataFrame, opening: str, verb: str) -> str:
    found = {name: loss for (name,), loss in estimates(_net_losses(losses), "measurement").items()}
    clauses = []
    for sign, change in ((1, "lowers"), (-1, "raises")):
        clear = {name: loss for name, loss in found.items() if sign_of(loss) == sign}
        if sizes := [f"by {size_of(loss)} for {name}" for name, loss in clear.items()]:
            clauses.append(f"{change} net return {listed(sizes)}")
    unclear = [name for name, loss in found.items() if not sign_of(loss)]
    if unclear:
        which = listed(unclear, "or") if len(unclear) <= 3 else f"the other {len(unclear)}"
        which = which if clauses else f"any of the {count(len(unclear), 'measurement')} tried"
        clauses.append(f"makes no clear difference for {which}")
    return f"{opening}, {verb} one measurement {'. It '.join(clauses)}."
