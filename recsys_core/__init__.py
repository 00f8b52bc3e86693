"""Tailscope's Python API. Names load on first use, so that `tailscope --help` imports nothing heavy."""

from importlib import import_module
from typing import Any

_HOMES = {
    "Workspace": "workspace.workspace",
    "Run": "workspace.run",
    "Tuning": "workspace.run_files",
    "Comparison": "workspace.comparison",
    "TradeOff": "workspace.tradeoff",
    "Dataset": "datasets.dataset",
    "Interactions": "datasets.interactions",
    "Buckets": "evaluation.buckets",
    "Model": "models.base",
    "VectorModel": "models.vectors",
    "Settings": "models.settings",
    "setting": "models.settings",
    "Context": "training.context",
    "register_augmentation": "self_supervision.augmentations.catalogue",
    "write_report": "charts.report",
    "TailscopeError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
