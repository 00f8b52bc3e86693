"""Returns cancel purchases, but only within their own part, so that the future never edits the past."""

import numpy as np
import pandas as pd

from recsys_core.datasets.timeline import Timeline


def net_amounts(timeline: Timeline, part: np.ndarray, is_purchase: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each event's amount after returns, and which purchases were returned in full.

    A return counts against what was bought up to that moment, so one that precedes a purchase leaves it alone.
    """
    assert timeline.amount is not None
    group = timeline.pair * np.int64(3) + part
    touched = np.flatnonzero(np.isin(group, group[timeline.is_return]) & (is_purchase | timeline.is_return))
    events = pd.DataFrame({"group": group[touched], "amount": np.nan_to_num(timeline.amount[touched], nan=1)}, touched)
    events["time"] = 0 if timeline.time is None else timeline.time[touched]
    events = events.astype({"amount": float}).sort_values(["group", "time", "amount"], ascending=[True, True, False])
    balance = events.groupby("group")["amount"].cumsum().groupby(events["group"])
    left = balance.transform("last") - balance.transform("min").clip(upper=0)
    bought = events["amount"].clip(lower=0).groupby(events["group"]).transform("sum")
    kept_share = (left / bought).fillna(0)
    amounts, cancelled = timeline.amount.copy(), np.zeros(len(timeline), dtype=bool)
    amounts[events.index] *= kept_share.to_numpy(dtype=np.float32)
    cancelled[events.index] = (kept_share < 1e-6) & (events["amount"] > 0)
    return amounts, cancelled
