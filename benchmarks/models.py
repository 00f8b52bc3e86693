"""The models at their defaults on the demo: test accuracy and time.

python -m benchmarks.models [MODEL ...]
"""

import sys
from tempfile import TemporaryDirectory

from recsys_core.registry import MODELS
from recsys_core.workspace.fitting import expected_cost, obstacle
from recsys_core.workspace.workspace import Workspace


def main() -> None:
    with TemporaryDirectory() as scratch:
        workspace = Workspace(scratch)
        demo = workspace.dataset("demo")
        print("| Model | NDCG@20 | Over popularity | Coverage | Seconds | Expected |\n|---|---|---|---|---|---|")
        popularity = workspace.train(demo, "popularity").evaluate()["ndcg"]
        for name in sys.argv[1:] or MODELS:
            if not obstacle(demo, model := MODELS[name]()):
                run = workspace.train(demo, name)
                result, expected = run.evaluate(), expected_cost(demo, model).seconds
                accuracy = f"{result['ndcg']:.4f} | {result['ndcg'] / popularity:.2f}x | {result['coverage']:.0%}"
                print(f"| `{name}` | {accuracy} | {run.info.seconds:.1f} | {expected:.1f} |", flush=True)


if __name__ == "__main__":
    main()
