"""The public datasets that one click fetches."""

import streamlit as st

from recsys_core.datasets.catalogue import known_datasets
from recsys_core.errors import TailscopeError
from recsys_core.ui import session
from recsys_core.ui.elements import caption, finding, plain
from recsys_core.ui.hosting import supervisor


def catalogue() -> None:
    workspace = supervisor().workspace
    present = workspace.dataset_names()
    caption("Each is downloaded from its publisher when you ask for it, and checked against its published counts.")
    with st.grid(2):
        for entry in known_datasets().values():
            with st.card(entry.title, caption=f"{entry.users:,} users, {entry.items:,} items, {entry.rows:,} rows"):
                finding(entry.about)
                st.caption(f"{plain(entry.credit)}. {plain(entry.terms)} [Publisher]({entry.page})")
                here = entry.name in present
                if not st.button("Open" if here else "Download and add", key=f"fetch:{entry.name}"):
                    continue
                try:
                    with st.spinner("Downloading and reading", show_time=True):
                        name = entry.name if here else workspace.fetch(entry.name).name
                except TailscopeError as error:
                    st.error("That did not work.", icon=":material/cloud_off:")
                    st.text(str(error))
                else:
                    session.open_dataset(name)
