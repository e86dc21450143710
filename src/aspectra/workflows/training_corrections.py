"""The last step of `train` and `analyse_file`: correcting a model with the labels of people and of an LLM."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from aspectra.data import Table
from aspectra.data.opinion_labels import OpinionLabels
from aspectra.errors import AspectraError
from aspectra.evaluation.opinions import compute_opinion_scores
from aspectra.inference.rater import Rater
from aspectra.llm.opinions import compute_sample_size, label_sentences
from aspectra.llm.session import LlmSession
from aspectra.progress import report_warning
from aspectra.text.redaction import mask_identifiers
from aspectra.workflows.correct import correct_opinions
from aspectra.workflows.evaluate_opinions import predict_opinions
from aspectra.workflows.pick import MAX_PICK_COUNT
from aspectra.workflows.pick_opinions import pick_opinions

if TYPE_CHECKING:
    from aspectra.training.context import TrainingContext

# On picked restaurant and laptop dev sentences, people's labels have an opinion F1 of 60 and 47 against the model's.
_MIN_AGREEMENT_F1 = 25


@dataclass(frozen=True)
class Corrections:
    """People's labels, if any, and the reviews, columns and options that a model is corrected with."""

    labels: OpinionLabels | None
    table: Table
    text: tuple[str, ...]
    overall: str | None
    seed: int
    device: str

    def pick_sentences(self, rater: Rater, session: LlmSession) -> list[str]:
        """Return masked sentences for the LLM of `session`: those that `rater` gains most from, and people have left.

        Raises:
            AspectraError: As in `pick_opinions`.
        """
        # Whole reviews are masked, since the end of a sentence may split an identifier or separate it from its label.
        texts = pl.DataFrame([mask_identifiers(cells) for cells in self.table.read(self.text).get_texts(self.text)])
        count = min(compute_sample_size(session, rater.aspects), MAX_PICK_COUNT)
        sheet = pick_opinions(rater, texts, count, self.text, exclude=self.labels, seed=self.seed)
        return sheet["text"].unique(maintain_order=True).to_list()

    def apply_labels(self, rater: Rater, machine_labels: OpinionLabels | None) -> Rater:
        """Return a copy of `rater` that has learned `labels` and `machine_labels`."""
        if machine_labels:
            _report_disagreement(rater, machine_labels)
        return correct_opinions(
            rater,
            self.table,
            self.labels,
            self.text,
            machine_labels=machine_labels,
            overall=self.overall,
            seed=self.seed,
            device=self.device,
        )

    def apply_with_llm(self, rater: Rater, session: LlmSession | None, context: "TrainingContext") -> Rater:
        """As `apply_labels`, with labels from any `session`. Only the main process of `context` sends requests."""
        if session is None:
            return self.apply_labels(rater, None)
        request_labels = partial(label_sentences, session, rater.aspects, self.pick_sentences(rater, session))
        return self.apply_labels(rater, context.process_group.run_on_main_process(request_labels))


def _report_disagreement(rater: Rater, machine_labels: OpinionLabels) -> None:
    """Warn if `machine_labels` agree with `rater` far less than correct labels would, since it will follow them."""
    is_named = machine_labels.mask.any((0, 2))
    aspect_indices = is_named if is_named.any() else slice(None)
    y_pred = predict_opinions(rater, machine_labels.texts)
    agreement = compute_opinion_scores(machine_labels.mask[:, aspect_indices], y_pred[:, aspect_indices]).opinion_f1
    if agreement is not None and agreement < _MIN_AGREEMENT_F1:
        report_warning(
            f"The LLM's labels rarely match the model's own opinions (F1 {agreement:.0f}; people's labels give about "
            "50). They are learned, but if the LLM is weak, they make the model worse: check it with your own labels."
        )


def check_correctable(has_opinion_head: bool) -> None:
    """Raise AspectraError, before training, if the model will have no opinion head to correct."""
    if not has_opinion_head:
        raise AspectraError(
            "Labelled opinions, from `opinions` or `llm`, need a model with an opinion head. Train a fast or "
            "transformer network from the start, with `pretrained=True`.",
            opinions=None,
            llm=None,
            pretrained=None,
        )
