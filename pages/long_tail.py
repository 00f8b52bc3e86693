import streamlit as st

from recsys_core.ui import controls, tail_views

st.title("Long tail", anchor=False)
controls.tabs({
    "The problem": tail_views.problem,
    "The trade-off": tail_views.trade_off,
    "One tail item": tail_views.one_item,
    "Studies": tail_views.tail_studies,
})  # fmt: skip
