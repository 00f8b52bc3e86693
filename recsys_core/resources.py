"""Files that are not modules: `app.py`, `pages/`, `data/` and the theme."""

from pathlib import Path


def app_folder() -> Path:
    """The wheel carries them inside the package; a checkout has them beside it."""
    package = Path(__file__).resolve().parent
    return package / "_app" if (package / "_app").is_dir() else package.parent
