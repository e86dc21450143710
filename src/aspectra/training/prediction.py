"""Running a rating network on examples in PyTorch, during training."""

from collections.abc import Iterator

import numpy as np
import torch

from aspectra.networks.rating import RatingNetwork, RatingOutput
from aspectra.text.packing import iter_batch_rows, pack_corpus
from aspectra.training.batches import to_model_inputs
from aspectra.training.context import TrainingContext
from aspectra.training.datasets import Examples

EVALUATION_BATCH_TOKENS = 8000


def run_network(network: RatingNetwork, batch: Examples, context: TrainingContext) -> RatingOutput:
    """Return the output of `network` for one `batch`, on the device of `context`."""
    packed = pack_corpus(batch.get_input_corpus(), network.packing, bucket_shapes=True)
    return network(to_model_inputs(packed, context.device, batch.overall))


def iter_evaluation_batches(examples: Examples) -> Iterator[Examples]:
    """Split `examples`, in order, into batches of about `EVALUATION_BATCH_TOKENS` tokens."""
    return map(examples.take, iter_batch_rows(examples.get_word_corpus(), EVALUATION_BATCH_TOKENS))


@torch.no_grad()
def predict_logits(network: RatingNetwork, examples: Examples, context: TrainingContext) -> np.ndarray:
    """Return the (examples, aspects, levels) logits of `network` for `examples`, and leave it in evaluation mode."""
    network.eval()
    # Preallocated: small arrays that outlive each batch would fragment the heap, and keep it from releasing memory.
    logits = np.zeros(examples.targets.shape, np.float32)
    start = 0
    with context.enable_autocast():
        for batch in iter_evaluation_batches(examples):
            logits[start : start + len(batch)] = run_network(network, batch, context).logits.float().cpu().numpy()
            start += len(batch)
    return logits
