import streamlit as st

from recsys_core.ui import dataset_views, session

chosen = session.selection()

st.title("Data", anchor=False)
names = ["Shape", "Ledger and split", "Add your own", "Public datasets"]
shape, record, add, public = st.tabs(names, key="tab", bind="query-params")

if shape.open:
    with shape:
        dataset_views.counts(chosen.dataset)
        dataset_views.shape(chosen.dataset, chosen.tail_edge)
elif record.open:
    with record:
        dataset_views.record(chosen.dataset)
elif add.open:
    from recsys_core.ui.add_form import add_dataset

    with add:
        add_dataset()
else:
    from recsys_core.ui.catalogue_view import catalogue

    with public:
        catalogue()
