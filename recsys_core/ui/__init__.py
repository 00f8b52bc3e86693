"""Widgets that pages share. The only Streamlit code in the package."""
