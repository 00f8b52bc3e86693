import streamlit as st

from recsys_core.embeddings.projections import METHOD_NAMES
from recsys_core.ui import controls, live, map_views, session
from recsys_core.ui.elements import caption, download, end_page
from recsys_core.workspace.maps import kinds_of

chosen = session.selection()
dataset = chosen.dataset

st.title("Embeddings", anchor=False)
able = [run for run in dict.fromkeys(chosen.runs + chosen.all_runs) if kinds_of(run)]
if not able:
    live.offer_training(["ials"], "A map needs a run that has item vectors or item-item weights.")
    end_page()

with controls.row():
    first = controls.pick_run("Run", able, "run", next((run for run in able if run.info.has_vectors), None), width=170)
    others = {run.label: run for run in able if run is not first}
    beside = st.selectbox("Beside", others, None, placeholder="No other", key="beside", bind="query-params", width=170)
    runs = [first, others[beside]] if beside else [first]
    kinds = {kind: name for kind, name in map_views.KINDS.items() if all(kind in kinds_of(run) for run in runs)}
    kind = controls.segments("Show", kinds or {"item": "Items"}, "show")
    method = controls.segments("Projection", METHOD_NAMES, "method")
    colours = ["Popularity", *["Category"] * bool(dataset.categories[1] and kind != "user"), "Cluster", "Recall"]
    colour = st.selectbox("Colour by", colours, key="colour", bind="query-params", width=130)
with controls.row():
    item = None if kind == "user" else controls.find_item(dataset)
    typed = st.text_input("Draw a user", key="user", bind="query-params", placeholder="An id", width=150).strip()
    lasso = controls.segments("The mouse", {"pan": "Pans and clicks", "lasso": "Lassos"}, "mouse") == "lasso"
focus = map_views.Focus(dataset, kind, item, dataset.user_with_history(typed) if typed else None)

with st.container():
    shown = map_views.ready_maps(runs, kind, method)
left, right = st.columns(2 if beside else [3, 2], gap="medium")
with left:
    map_views.draw(shown[0], focus, colour, lasso, "map", 480 if beside else 580)
with right:
    if beside:
        map_views.draw(shown[1], focus, colour, lasso, "second map", 480)
    else:
        map_views.neighbours(shown[0], focus, "map")
caption(
    "Close points are treated alike by the model. Click a point to choose it, or lasso a region.",
    "The second map is turned to match the first, and a lasso in one shows in both." * bool(beside),
    *dict.fromkeys(one.note() for one in shown),
)
map_views.region([run for run in dict.fromkeys(runs + chosen.runs) if run in runs or run.refit == first.refit], focus)
for n, (column, one) in enumerate(zip(st.columns(len(shown), gap="medium"), shown, strict=True)):
    with column:
        if beside:
            map_views.neighbours(one, focus, str(n))
        download(one.parquet, f"{one.run.label} vectors", "parquet", "Vectors and coordinates")
map_views.trust(shown, focus)
