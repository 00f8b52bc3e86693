"""Our speed beside other libraries': the time to fit and to rank all users, with accuracy and peak memory.

    python -m benchmarks.peers FOLDER [--datasets NAME ...] [--models NAME ...] [--choose peer ours]

FOLDER has a subfolder for each dataset, as in `benchmarks/datasets.py`. The peers install themselves in the user's
cache folder. --choose searches that side's settings on validation anew, and times nothing.
"""

from argparse import ArgumentParser
from pathlib import Path

from benchmarks.datasets import add_dataset
from benchmarks.peers.choosing import choose, chosen
from benchmarks.peers.turns import OURS, take_turn
from recsys_core.workspace.workspace import Workspace

_ANY_SIZE = {
    "ials": ["implicit", "irspack"],
    "bpr": ["implicit", "cornac"],
    "item-knn": ["implicit", "irspack"],
    "item2vec": ["gensim"],
}
_EASE, _RATINGS, _VAE = {"ease": ["irspack"]}, {"funk-svd": ["cornac"]}, {"mult-vae": ["recbole", "cornac"]}
_NETWORKS = {"neumf": ["recbole", "cornac"], "lightgcn": ["recbole"], "sgl": ["recbole"]}
PEERS = {
    "ml-100k": _ANY_SIZE | _EASE | _RATINGS | _VAE | _NETWORKS,
    "gowalla": _ANY_SIZE,
    "lastfm": _ANY_SIZE | _EASE,
    "epinions": _ANY_SIZE | _RATINGS | {"item-knn": ["implicit"]},
}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--datasets", nargs="+", default=list(PEERS))
    parser.add_argument("--models", nargs="+")
    parser.add_argument("--choose", nargs="+", choices=["peer", "ours"], default=[])
    arguments = parser.parse_args()
    for name in arguments.datasets:
        dataset = add_dataset(Workspace(), arguments.folder, name)
        for model, peers in PEERS[name].items():
            if model in (arguments.models or [model]):
                for side in arguments.choose:
                    choose(dataset, model, peers, side)
                for peer in () if arguments.choose else peers:
                    row = chosen()[f"{name} {model} {peer}"]
                    print(
                        name,
                        model,
                        peer,
                        *(
                            take_turn(dataset, lib, model, settings=row[side]["settings"])
                            for lib, side in ((peer, "peer"), (OURS, "ours"))
                        ),
                        flush=True,
                    )


if __name__ == "__main__":
    main()
