"""What each table of the In practice page comes to, as a sentence."""

from itertools import groupby

import pandas as pd

from recsys_core.text import count, duration, listed, percent

_NEARLY = 0.95


def _change(new: float, old: float) -> str:
    return f"{new / old - 1:+z.1%}" if old > 0 else "+0%" if new == old else "up from 0"


def cold_start(table: pd.DataFrame, noun: str) -> str:
    """The first method is the baseline."""
    baseline, verdicts = table["method"].iloc[0], {}
    for arrivals in (0, 3, 10):
        rows = table[table["arrivals"] == arrivals].set_index("method")
        best, floor = rows["value"].idxmax(), f"“{baseline}”, at {rows.loc[baseline, 'value']:.3f}"
        is_clear = rows.loc[best, "low"] > rows.loc[baseline, "high"]
        verdicts[arrivals] = (
            f"the best is “{best}”, at {rows.loc[best, 'value']:.3f}, against {floor}"
            if is_clear
            else f"nothing is clearly above {floor}"
        )
    return " ".join(
        f"With {noun}'s first {listed(map(str, counts), 'or')} interactions, {verdict}."
        for verdict, counts in groupby(verdicts, verdicts.__getitem__)
    )


def diversity(table: pd.DataFrame) -> str:
    """The first row is the run as it is, and the last is the chosen setting."""
    plain, chosen = table.iloc[0], table.iloc[-1]
    affordable = (
        table[table["value"] >= _NEARLY * plain["value"]]
        .sort_values("diversity", ascending=False, kind="stable")
        .iloc[0]
    )
    changes = {"accuracy": "value", "diversity": "diversity", "coverage": "coverage"}
    effect = ", ".join(f"{name} {_change(chosen[column], plain[column])}" for name, column in changes.items())
    return (
        f"Your setting, {chosen['setting']}: {effect}. The most diversity for at most 5% of the accuracy comes from "
        f"{affordable['setting']} ({_change(affordable['diversity'], plain['diversity'])})."
    )


def exploration(table: pd.DataFrame) -> str:
    last = table[table["round"] == table["round"].max()].set_index(["measure", "policy"])
    regret, tail = last.loc["regret"], last.loc["tail"]["value"]
    best = regret["value"].idxmin()
    if best == "Greedy" or regret.loc[best, "high"] >= regret.loc["Greedy", "low"]:
        return (
            "In this simulation no policy clearly loses fewer clicks than greedy, which loses "
            f"{regret.loc['Greedy', 'value']:,.0f}."
        )
    return (
        f"In this simulation {best} loses the fewest clicks: {regret.loc[best, 'value']:,.0f}, against "
        f"greedy's {regret.loc['Greedy', 'value']:,.0f}. "
        f"It gives the tail {percent(tail[best])} of the shelf, and greedy {percent(tail['Greedy'])}."
    )


def _nearly_best(table: pd.DataFrame) -> pd.Series:
    return table[~(table["value"] < _NEARLY * table["value"].iloc[-1])].iloc[0]


def sampling(table: pd.DataFrame) -> str:
    enough, whole = _nearly_best(table), table.iloc[-1]
    if enough["share"] < whole["share"]:
        return (
            f"{percent(enough['share'])} of the events give at least 95% of the accuracy, in "
            f"{duration(enough['seconds'])} against {duration(whole['seconds'])}."
        )
    half = table.iloc[-2]
    return (
        f"Every event counts here: with {percent(half['share'])} of them, accuracy changes by "
        f"{_change(half['value'], whole['value'])}."
    )


def candidates(table: pd.DataFrame) -> str:
    enough, most = _nearly_best(table), table.iloc[-1]
    return (
        f"{count(int(enough['candidates']), 'candidate')} give at least 95% of the accuracy of "
        f"{most['candidates']:,.0f}, at "
        f"{enough['milliseconds']:.2g} ms for each user against {most['milliseconds']:.2g} ms."
    )


def indexes(table: pd.DataFrame) -> str:
    exact, fastest = table.iloc[0], table[table["recall"] >= _NEARLY].sort_values("milliseconds").iloc[0]
    opening = f"Exact search takes {exact['milliseconds']:.2g} ms and {exact['bytes'] / 1e6:,.1f} MB."
    if fastest["index"] == exact["index"]:
        return f"{opening} No index here finds 95% of its top 20 faster."
    return (
        f"{opening} {fastest['index']} with {count(fastest['probes'], 'probe')} finds "
        f"{percent(fastest['recall'])} of its top 20 "
        f"in {fastest['milliseconds']:.2g} ms and {fastest['bytes'] / 1e6:,.1f} MB."
    )
