import streamlit as st

from recsys_core.ui import controls, lab_views
from recsys_core.ui.elements import caption

TABS = {
    "What it does": lab_views.what_it_does,
    "What it gains": lab_views.what_it_gains,
    "What it does to the space": lab_views.the_space,
    "Compose a recipe": lab_views.compose,
}

st.title("Self-supervision", anchor=False)
caption(
    "A recipe gives a model a second task that needs no labels, such as recognising a user across two disturbed "
    "copies of the data. The hope is that this helps most where data is scarce, in the tail."
)
controls.tabs(TABS)
