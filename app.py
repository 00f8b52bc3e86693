"""Tailscope's dashboard. Start it with `tailscope`, or with `streamlit run app.py`."""

import streamlit as st

from recsys_core.resources import app_folder
from recsys_core.ui import hosting

PAGES = {
    "overview": ("Overview", ":material/dashboard:"),
    "data": ("Data", ":material/database:"),
    "models": ("Models", ":material/model_training:"),
    "compare": ("Compare", ":material/leaderboard:"),
    "embeddings": ("Embeddings", ":material/scatter_plot:"),
    "self_supervision": ("Self-supervision", ":material/join_inner:"),
    "long_tail": ("Long tail", ":material/trending_down:"),
    "explain": ("Explain", ":material/help:"),
    "studies": ("Studies", ":material/science:"),
    "in_practice": ("In practice", ":material/rocket_launch:"),
}


def main() -> None:
    from recsys_core.ui import session, shell

    pictures = app_folder() / "data"
    st.set_page_config(page_icon=str(pictures / "icon.svg"), layout="wide", initial_sidebar_state=250)
    st.logo(str(pictures / "logo.svg"), icon_image=str(pictures / "icon.svg"), size="large")
    pages = [st.Page(session.page_file(name), title=title, icon=icon) for name, (title, icon) in PAGES.items()]
    shell.run_page(st.navigation(pages))


# A callable entry point keeps Streamlit from running a file of `pages/` alone when a link leads straight to it.
app = st.App(main, lifespan=hosting.lifespan, middleware=hosting.MIDDLEWARE)
