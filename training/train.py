"""Trains the layers for a given time on one core. Run it again to go on from its checkpoint."""

import argparse
import random
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from faker import Faker
from memwarden.inference.pieces import Reader
from torch import Tensor

from training.batches import Batch, batches, row_of
from training.mixture import Mixture
from training.network import Network, base_folder

PEAK_RATE = 2.5e-4
WARM_UP, DECAY_FROM = 0.015, 0.3  # shares of the whole run
NEW_WEIGHTS_FACTOR = 5  # the shapes and the head start from nothing, so they learn faster
SECONDS_A_CHECKPOINT = 60


def rate(progress: float) -> float:
    """The learning rate: up, level, and down to nothing at the end of the run."""
    return PEAK_RATE * min(progress / WARM_UP + 0.01, 1, (1 - progress) / (1 - DECAY_FROM))


def loss_of(network: Network, batch: Batch) -> Tensor:
    """The surprise at the allowed labels, as a mean over the pieces."""
    odds = network(batch.pieces, batch.shapes, batch.present).log_softmax(-1)
    surprise = -odds.masked_fill(~batch.allowed, -1e4).logsumexp(-1)
    return surprise.sum() / batch.present.sum()


def endless(mixture: Mixture, reader: Reader) -> Iterator[Batch]:
    """Batches in random order, without end."""
    while True:
        made = batches(row_of(example, reader) for example in mixture.draw(3000))
        random.shuffle(made)
        yield from made


def optimiser_for(network: Network) -> torch.optim.AdamW:
    """AdamW, with a factor on the rate of each group of weights."""
    new = [*network.shapes.parameters(), *network.classifier.parameters()]
    old = [
        *network.positions.parameters(),
        *network.norm.parameters(),
        *network.layers.parameters(),
    ]
    groups = [{"params": old, "factor": 1}, {"params": new, "factor": NEW_WEIGHTS_FACTOR}]
    return torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0.02, fused=True)


def train(data: Path, checkpoint: Path, minutes: float) -> None:
    """Do what is left of the run in `minutes`."""
    began = saved = time.monotonic()
    base = base_folder()
    network = Network(base)
    optimiser = optimiser_for(network)
    done = {"progress": 0.0, "steps": 0, "pieces": 0}
    if checkpoint.exists():
        state = torch.load(checkpoint)
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        done = state["done"]
    random.seed(done["steps"])
    Faker.seed(done["steps"])
    resumed_at, losses = done["progress"], []
    for batch in endless(Mixture(data), Reader(base / "tokenizer.json")):
        elapsed = min((time.monotonic() - began) / (60 * minutes), 1)
        done["progress"] = resumed_at + (1 - resumed_at) * elapsed
        for group in optimiser.param_groups:
            group["lr"] = group["factor"] * rate(done["progress"])
        loss = loss_of(network, batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.item())
        done["steps"] += 1
        done["pieces"] += int(batch.present.sum())
        if elapsed == 1 or time.monotonic() - saved > SECONDS_A_CHECKPOINT:
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
            torch.save({**state, "done": done}, checkpoint.with_suffix(".draft"))
            checkpoint.with_suffix(".draft").replace(checkpoint)
            print(done, f"loss {sum(losses) / len(losses):.4f}", flush=True)
            saved, losses = time.monotonic(), []
        if elapsed == 1:
            return


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of training sets")
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--minutes", type=float, required=True, help="the time left for the run")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    train(arguments.data, arguments.checkpoint, arguments.minutes)
