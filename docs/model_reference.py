"""Write models.md from the models' own cards and settings."""

from pathlib import Path

from recsys_core.models.settings import AUTO, SettingInfo, Settings
from recsys_core.registry import MODELS
from recsys_core.self_supervision.controls import BACKBONES, COMPOSERS
from recsys_core.self_supervision.recipe import Recipe

PAGE = Path(__file__).with_name("models.md")
_OPENING = """# Models

<!-- Written by model_reference.py. Edit the models, not this page. -->

Change a setting on the Models page, with `--set name=value`, or as a keyword of `Workspace.train`. A setting on auto
follows from a rule about the data, or is chosen on validation; the run stores the value that was used.

In the formulas, X is the users x items matrix, H_u is a user's items, U_i an item's users, and n_i their number.

Every model has:
"""


def _table(settings: list[SettingInfo]) -> list[str]:
    rows = ["| Setting | Default | Searched | Meaning |", "|---|---|---|---|"]
    for info in settings:
        default = AUTO if info.default is None else str(info.default).lower()
        choices = f" One of {', '.join(info.choices)}." if len(info.choices) > 1 else ""
        searched = " to ".join(f"{end:g}" for end in info.search)
        rows.append(f"| `{info.name}` | {default} | {searched} | {info.description}{choices} |")
    return ["\n".join(rows)] if settings else []


def _recipe(model: type[Recipe], settings: list[SettingInfo]) -> list[str]:
    """A preset by how it differs from its composer, and a composer by what it adds to its backbone."""
    backbone = model().settings.backbone
    parent = BACKBONES[backbone] if model is COMPOSERS[backbone] else COMPOSERS[backbone]
    own = [info for info in settings if info not in parent.settings_class.describe()]
    if parent is BACKBONES[backbone]:
        return [
            f"It has the settings of `{parent.name}`, and these for [the recipe](self-supervision.md):",
            *_table(own),
        ]
    return [f"It is `{parent.name}` with {', '.join(f'`{info.name}={str(info.default).lower()}`' for info in own)}."]


def reference() -> str:
    shared = Settings.describe()
    blocks = [_OPENING.rstrip(), *_table(shared)]
    for name, model in MODELS.items():
        card = model.card
        source = " ".join(filter(None, [card.paper and f"{card.paper}.", card.departures]))
        blocks += [f"## `{name}`", card.idea, card.formula and f"```math\n{card.formula}\n```", source]
        settings = [info for info in model.settings_class.describe() if info not in shared]
        if issubclass(model, Recipe):
            blocks += _recipe(model, settings)
        else:
            blocks += _table(settings)
    return "\n\n".join(filter(None, blocks)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
