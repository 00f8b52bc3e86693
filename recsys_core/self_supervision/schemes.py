"""How the pretext loss and the recommendation loss take turns."""

import torch

from recsys_core.models.graph_network import GraphNetwork, Objective
from recsys_core.self_supervision.tasks import Task


def joint(network: GraphNetwork, task: Task, weight: float) -> Objective:
    def objective(step: int) -> torch.Tensor:
        triples = network.next_triples()
        loss = network.ranking_loss(triples)
        return loss + weight * task(step, triples) if weight else loss

    return objective


SCHEMES = {"joint": joint}
