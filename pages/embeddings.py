import streamlit as st

from recsys_core.charts import maps
from recsys_core.charts.style import text
from recsys_core.embeddings.projections import METHOD_NAMES
from recsys_core.ui import controls, live, session
from recsys_core.ui.elements import caption, chart, end_page, finding, item_columns, number, table
from recsys_core.ui.hosting import supervisor
from recsys_core.workspace import views

chosen = session.selection()
dataset = chosen.dataset

st.title("Embeddings", anchor=False)
runs = [run for run in chosen.runs + [run for run in chosen.all_runs if run not in chosen.runs] if run.info.has_vectors]
if not runs:
    live.offer_training(["ials"], "A map needs a run that has item vectors.")
    end_page()

with controls.row():
    run = controls.pick_run("Run", runs, "run")
    method = st.segmented_control(
        "Projection",
        METHOD_NAMES,
        default="pca",
        required=True,
        format_func=METHOD_NAMES.__getitem__,
        key="method",
        bind="query-params",
    )
    colours = ["Popularity", "Category"] if dataset.categories[1] else ["Popularity"]
    colour = st.segmented_control(
        "Colour by", colours, default="Popularity", required=True, key="colour", bind="query-params"
    )

left, right = st.columns([3, 2], gap="medium")
with right:
    item = controls.find_item(dataset)
    item = int(dataset.test.popularity.argmax()) if item is None else item
    neighbours = views.neighbours(run, item)
    if neighbours.empty:
        finding(f"{dataset.titles.iloc[item]} is not placed: {run.label} has no vector for it.")
    else:
        finding(f"Nearest to {dataset.titles.iloc[item]}:")
        columns = item_columns(nearness=number(run.info.geometry.capitalize(), "%.2f", width=60))
        table(
            neighbours,
            "neighbours",
            columns,
            action=("title", lambda row: controls.set_state(item=row["item"])),
            label_length=36,
        )
        caption(f"Neighbours are found by {run.info.geometry} in the full space, not on the map. Click one to go on.")


def choose_clicked_item() -> None:
    if points := st.session_state["map"].selection.points:
        controls.set_state(item=dataset.items["id"].iloc[points[0]["customdata"]])


with left:
    with st.container():
        if not run.has_map(method):
            job = supervisor().project(run, method)
            compiling = (
                " UMAP compiles once after installation, which takes about two minutes."
                if supervisor().queue.get(job.after)
                else ""
            )
            live.wait_for([job], f"Laying out the {METHOD_NAMES[method]} map. Here is PCA meanwhile.{compiling}")
            method = "pca"
    projection = run.map(method)
    points = views.map_points(dataset, projection.items, projection.points)
    if colour == "Category":
        points["group"] = views.main_categories(dataset, maps.OTHER)[points["index"]]
    marked = None if neighbours.empty else views.marked_points(run, projection, [item, *neighbours["index"]])
    figure = maps.item_map(points, f"The items of {text(run.label, 40)}, by {METHOD_NAMES[projection.method]}", marked)
    chart(figure, key="map", on_select=choose_clicked_item, selection_mode="points", config={"scrollZoom": True})
    caption(
        "Close points are items that the model treats alike; rings mark the neighbours. Click a point to choose it.",
        views.map_note(run, projection, method),
    )
