"""Published methods, as points in the space of recipes."""

from typing import TYPE_CHECKING

from recsys_core.models.base import Card
from recsys_core.models.settings import with_defaults
from recsys_core.self_supervision.recipe import FAMILY, GraphRecipe, SequenceRecipe
from recsys_core.self_supervision.settings import GraphRecipeSettings, SequenceRecipeSettings

_GRAPH_LOSS = r"L = L_{\text{BPR}} + \lambda\, \operatorname{InfoNCE}"
_SEQUENCE_LOSS = r"L = L_{\text{next}} + \lambda\, \operatorname{InfoNCE}"
_LARGE_STEPS = (
    "Large steps, as in our LightGCN; negatives come from a sample of the batch; the default weight is lower."
)
_BY_COSINE = "A full softmax, as in our SASRec. Views are compared by cosine, and pass without dropout."

if TYPE_CHECKING:
    from recsys_core.models.sasrec_network import SasRecNetwork


class Sgl(GraphRecipe):
    name = "sgl"
    settings_class = with_defaults(GraphRecipeSettings, augmentation="edge-dropout")
    card = Card(
        FAMILY,
        "LightGCN that must also recognise each node across two copies of the graph with edges dropped at random.",
        _GRAPH_LOSS + "(Z', Z'')",
        "Wu et al., SIGIR 2021",
        _LARGE_STEPS,
    )


class SimGcl(GraphRecipe):
    name = "simgcl"
    settings_class = with_defaults(GraphRecipeSettings, own_vector=False)
    card = Card(
        FAMILY,
        "LightGCN that must also recognise each node across two passes with a little noise added at every layer.",
        _GRAPH_LOSS + r"(Z', Z''), \quad E'^{(l)} = \hat A E'^{(l-1)} + \epsilon \Delta",
        "Yu et al., SIGIR 2022",
        _LARGE_STEPS,
    )


class XSimGcl(GraphRecipe):
    name = "xsimgcl"
    settings_class = with_defaults(GraphRecipeSettings, task="layer-contrast", own_vector=False)
    card = Card(
        FAMILY,
        "SimGCL in one noisy pass: it serves the ranking loss, and its first layer is contrasted with its result.",
        _GRAPH_LOSS + "(Z', E'^{(1)})",
        "Yu et al., TKDE 2023",
        _LARGE_STEPS,
    )


class Ncl(GraphRecipe):
    name = "ncl"
    settings_class = with_defaults(GraphRecipeSettings, task="context-contrast", augmentation="none")
    card = Card(
        FAMILY,
        "LightGCN whose nodes must match both their neighbours two hops away and the centre of their cluster.",
        _GRAPH_LOSS + r"(E^{(2)}, E^{(0)}) + \tfrac{\lambda}{10} \operatorname{InfoNCE}(E^{(0)}, C)",
        "Lin et al., WWW 2022",
        _LARGE_STEPS + " Terms are means, not sums, and clusters are redrawn every 25 steps.",
    )


class Buir(GraphRecipe):
    name = "buir"
    settings_class = with_defaults(
        GraphRecipeSettings, task="similarity-labels", augmentation="edge-dropout", scheme="integrated"
    )
    card = Card(
        FAMILY,
        "No negatives: a user predicts what a slowly moving copy of the encoder makes of their item, and the reverse.",
        r"L = 4 - 2\cos(g(o_u), t_i) - 2\cos(g(o_i), t_u), \quad s(u,i) = g(o_u) \cdot o_i + o_u \cdot g(o_i)",
        "Lee et al., SIGIR 2021",
        "Steps are large, so the copy moves by 5% in each. The predictor has no bias, and edges drop at a fixed rate.",
    )


class DirectAu(GraphRecipe):
    name = "directau"
    settings_class = with_defaults(GraphRecipeSettings, task="align-uniform", augmentation="none", scheme="integrated")
    card = Card(
        FAMILY,
        "No negatives and no augmentation: pull each pair together, and spread users and items over the sphere.",
        r"L = \operatorname{mean} \|\hat z_u - \hat z_i\|^2 + \tfrac{\gamma}{2} (U_{\text{users}} + U_{\text{items}})",
        "Wang et al., KDD 2022",
        "Large steps, as in our LightGCN. Uniformity is taken on a sample of the batch, and its default "
        "weight is lower.",
    )


class Cl4SRec(SequenceRecipe):
    name = "cl4srec"
    settings_class = with_defaults(SequenceRecipeSettings, augmentation="crop-mask-reorder")
    card = Card(
        FAMILY,
        "SASRec that must also recognise a sequence across two copies, each cropped, masked or reordered.",
        _SEQUENCE_LOSS + "(h', h'')",
        "Xie et al., ICDE 2022",
        _BY_COSINE,
    )


class CoSeRec(SequenceRecipe):
    name = "coserec"
    settings_class = with_defaults(SequenceRecipeSettings, augmentation="any-of-five")
    card = Card(
        FAMILY,
        "CL4SRec with two gentler changes: swapping an item for a correlated one, and inserting one.",
        _SEQUENCE_LOSS + "(h', h'')",
        "Liu et al., 2021",
        _BY_COSINE + " Correlation comes from shared users alone, and one strength serves all five changes.",
    )


class DuoRec(SequenceRecipe):
    name = "duorec"
    settings_class = with_defaults(SequenceRecipeSettings, task="target-contrast", augmentation="neuron-masking")
    card = Card(
        FAMILY,
        "SASRec in which two sequences that lead to the same item must look alike, under different dropout masks.",
        _SEQUENCE_LOSS + r"(h', h'_{\text{same next item}})",
        "Qiu et al., WSDM 2022",
        "Views are compared by cosine. The recommendation loss covers every place of a sequence, not only the last.",
    )


class Bert4Rec(SequenceRecipe):
    name = "bert4rec"
    settings_class = with_defaults(SequenceRecipeSettings, task="rebuild-structure", scheme="integrated")
    card = Card(
        FAMILY,
        "Reads both ways and fills in masked items. To recommend, it fills in a mask put after the history.",
        r"\min -\sum_{t \text{ masked}} \ln \operatorname{softmax}(h_t \cdot v)_{i_t}",
        "Sun et al., CIKM 2019",
        "SASRec's blocks, with no output layer of its own and a mask token of zeros. Auto stops by 100 epochs. "
        "Where histories are long, this preset alone stops by 60, and its auto dropout is 0.1.",
    )
    version = 2

    def make_network(self) -> "SasRecNetwork":
        if self.fills_in and not self.has_short_histories:
            # The masks are noise enough. With less dropout it learns more in fewer of its four-epoch rounds.
            self.resolve(dropout=0.1)
            self.most_epochs = 15
        return super().make_network()


class S3Rec(SequenceRecipe):
    name = "s3rec"
    settings_class = with_defaults(SequenceRecipeSettings, task="attribute-hybrid", scheme="pretrain")
    card = Card(
        FAMILY,
        "Pre-trains on attributes, masked items and missing stretches, and is then fine-tuned as SASRec.",
        r"L_{\text{pre}} = L_{\text{attributes}} + L_{\text{items}} + L_{\text{stretches}}",
        "Zhou et al., CIKM 2020",
        "Softmax losses replace the pairwise and binary ones. Pre-training is far shorter than the paper's 150 epochs.",
    )


class ASReP(SequenceRecipe):
    name = "asrep"
    settings_class = with_defaults(
        SequenceRecipeSettings, task="sample-prediction", augmentation="none", scheme="pretrain"
    )
    card = Card(
        FAMILY,
        "Learns to read backwards, invents earlier items for short histories, and is fine-tuned forwards on them.",
        r"\hat i_0 = \arg\max_i P(i \mid i_n, \dots, i_1)",
        "Liu et al., SIGIR 2021",
        "It invents 5 items, not 15, and only trains on them: lists and explanations rest on real items alone.",
    )
