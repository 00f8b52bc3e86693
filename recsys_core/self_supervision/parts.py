"""The pretext tasks, and what each can be combined with. The tasks themselves need torch, so they load on use."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from recsys_core.self_supervision.augmentations.catalogue import NONE, all_augmentations
from recsys_core.self_supervision.augmentations.contract import Backbone

JOINT, PRETRAIN, INTEGRATED = "joint", "pretrain", "integrated"
_EITHER = (JOINT, PRETRAIN)
_THINNING = ("edge-dropout", "node-dropout", "subgraph")


@dataclass(frozen=True)
class TaskInfo:
    place: str
    family: str
    about: str
    schemes: Mapping[Backbone, tuple[str, ...]]
    """By the backbones that it works on."""
    only: tuple[str, ...] = ()
    """The augmentations that it can use. Empty: any that makes a positive view."""
    because: str = "needs two views that both stand for the original"
    weight: Mapping[Backbone, float] = field(default_factory=dict)
    """The default beside the recommendation loss. Without one it follows the data's density."""
    contrasts: bool = False
    """It takes a contrastive loss, a temperature and a projection head."""
    passes: float = 2
    """Through the encoder, in each step."""
    needs_content: bool = False

    def augmentations(self, backbone: Backbone) -> tuple[str, ...]:
        suited = {name: entry for name, entry in all_augmentations().items() if entry.suits(backbone)}
        return tuple(name for name, entry in suited.items() if (name in self.only if self.only else not entry.corrupts))


_MASKS = "needs an augmentation that hides part of the input"
_OWN_VIEWS = "makes no use of augmented views"
TASKS = {
    "node-contrast": TaskInfo(
        "contrastive.ViewContrast", "Contrastive",
        "Local-local: recognise each user and item across two views of the graph.",
        {"graph": _EITHER}, contrasts=True,
    ),
    "sequence-contrast": TaskInfo(
        "contrastive.ViewContrast", "Contrastive",
        "Global-global: recognise each whole sequence across two views of it.",
        {"sequence": _EITHER}, weight={"sequence": 0.1}, contrasts=True,
    ),
    "layer-contrast": TaskInfo(
        "contrastive.LayerContrast", "Contrastive",
        "Recognise a node's first layer in its final vector. The one disturbed pass also serves the ranking loss.",
        {"graph": (JOINT,)}, contrasts=True, passes=0.5,
    ),
    "target-contrast": TaskInfo(
        "contrastive.TargetContrast", "Contrastive",
        "Match a sequence with another one that leads to the same next item.",
        {"sequence": _EITHER}, weight={"sequence": 0.1}, contrasts=True,
    ),
    "summary-contrast": TaskInfo(
        "contrastive.SummaryContrast", "Contrastive",
        "Local-global: tell real vectors from corrupted ones by how they fit the summary of all.",
        {"graph": _EITHER, "sequence": _EITHER}, ("shuffling",), "needs a corrupted view for its negatives",
        {"graph": 0.01, "sequence": 0.05}, contrasts=True,
    ),
    "context-contrast": TaskInfo(
        "contrastive.context_contrast", "Contrastive",
        "Local-context: match a node with its neighbourhood and its cluster, or a stretch with the sequence around it.",
        {"graph": _EITHER, "sequence": _EITHER}, (NONE,), _OWN_VIEWS, {"sequence": 0.1}, contrasts=True, passes=1,
    ),
    "align-uniform": TaskInfo(
        "contrastive.AlignUniform", "Contrastive",
        "Pull known pairs together and spread everything over the sphere, with no negatives.",
        {"graph": (*_EITHER, INTEGRATED), "sequence": (*_EITHER, INTEGRATED)}, (NONE,), _OWN_VIEWS,
        {"graph": 0.05, "sequence": 0.1}, passes=1,
    ),
    "rebuild-structure": TaskInfo(
        "generative.rebuild_structure", "Generative",
        "Predict the hidden edges, or the masked items, from the rest.",
        {"graph": _EITHER, "sequence": (*_EITHER, INTEGRATED)}, (*_THINNING, "mask"), _MASKS,
        {"graph": 0.3, "sequence": 0.3}, passes=1,
    ),
    "rebuild-features": TaskInfo(
        "generative.RebuildFeatures", "Generative",
        "Recover the disturbed entries of the embeddings from the encoder's output.",
        {"graph": (JOINT,), "sequence": (JOINT,)}, ("feature-dropout", "clustering", "mixing", "noise"),
        "needs an augmentation of the embeddings", {"graph": 0.05, "sequence": 0.1}, passes=1,
    ),
    "rebuild-attributes": TaskInfo(
        "generative.RebuildAttributes", "Generative",
        "Predict the words and labels of each item of a sequence, masked or not.",
        {"sequence": _EITHER}, ("mask",), _MASKS, {"sequence": 0.3}, passes=1, needs_content=True,
    ),
    "sample-prediction": TaskInfo(
        "predictive.sample_prediction", "Predictive",
        "A pre-trained model invents interactions, which join the real ones for fine-tuning.",
        {"graph": (PRETRAIN,), "sequence": (PRETRAIN,)}, (NONE,), _OWN_VIEWS, {"graph": 1, "sequence": 1}, passes=0,
    ),
    "path-labels": TaskInfo(
        "predictive.PathLabels", "Predictive",
        "Relation labels: say whether two items share a user.",
        {"graph": _EITHER}, weight={"graph": 0.05}, passes=1,
    ),
    "change-labels": TaskInfo(
        "predictive.ChangeLabels", "Predictive",
        "Relation labels: say whether a sequence was tampered with.",
        {"sequence": _EITHER}, ("reorder", "substitute", "insert"), "needs a change that only the content gives away",
        {"sequence": 0.1}, passes=1,
    ),
    "similarity-labels": TaskInfo(
        "predictive.SimilarityLabels", "Predictive",
        "Predict what a slowly moving copy of the encoder makes of a vector's partner, with no negatives.",
        {"graph": (*_EITHER, INTEGRATED), "sequence": _EITHER}, weight={"graph": 0.02, "sequence": 0.1}, passes=1.5,
    ),
    "parallel": TaskInfo(
        "hybrid.parallel", "Hybrid",
        "Contrast, rebuilding and similarity labels side by side, each at its own weight.",
        {"graph": _EITHER, "sequence": _EITHER}, (*_THINNING, "mask"), _MASKS, {"graph": 1, "sequence": 1},
        contrasts=True, passes=4.5,
    ),
    "collaborative": TaskInfo(
        "hybrid.collaborative", "Hybrid",
        "The model learns to refill what was hidden, and its refilled copies are the views to contrast.",
        {"graph": _EITHER, "sequence": _EITHER}, (*_THINNING, "mask"), _MASKS, {"graph": 1, "sequence": 1},
        contrasts=True, passes=4,
    ),
    "attribute-hybrid": TaskInfo(
        "hybrid.attribute_hybrid", "Hybrid",
        "Attributes, masked items and missing stretches side by side.",
        {"sequence": _EITHER}, ("mask",), _MASKS, {"sequence": 1}, contrasts=True, passes=3, needs_content=True,
    ),
}  # fmt: skip


def tasks_for(backbone: Backbone) -> tuple[str, ...]:
    return tuple(name for name, task in TASKS.items() if backbone in task.schemes)


def default_weight(task: str, backbone: Backbone, density: float) -> float:
    """Contrast on a graph helps more, and so weighs more, the sparser the graph is."""
    return TASKS[task].weight.get(backbone) or float(f"{min(max(1e-4 / density, 0.005), 0.1):.1g}")
