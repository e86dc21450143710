"""Keeping the model of an analysis directory in step with its labels.

While the model is corrected, the directory also has the uncorrected one. Every correction starts from that, so the
result depends on the current labels alone, and not on the order in which they were added or removed.
"""

import hashlib
import json

from aspectra.data import Table
from aspectra.data.opinion_labels import OpinionLabels
from aspectra.errors import AspectraError
from aspectra.inference.rater import Rater
from aspectra.llm.opinions import label_sentences
from aspectra.llm.session import LlmSession
from aspectra.progress import report_info
from aspectra.workflows.analysis_directory import (
    LLM_OPINIONS_FILE,
    MODEL_DIRECTORY,
    OPINIONS_FILE,
    UNCORRECTED_MODEL_DIRECTORY,
    AnalysisDirectory,
    LlmRecord,
    TrainingRecord,
)
from aspectra.workflows.analysis_labels import select_llm_labels, select_stored_labels
from aspectra.workflows.training_corrections import Corrections, check_correctable
from aspectra.workflows.training_labels import LabelSet


class ModelCorrector:
    """Reads the stored labels before training, so that a fault in them fails early, and applies them after it.

    Args:
        directory: The analysis directory.
        table: The reviews.
        record: The aspects, columns and options of this run.
        llm_session: If given, it labels sentences, unless it already has for the directory's model.
        device: As in `train`.

    Raises:
        AspectraError: A file of labels is invalid, or the model will have no opinion head to learn it.
    """

    def __init__(
        self,
        directory: AnalysisDirectory,
        table: Table,
        record: TrainingRecord,
        llm_session: LlmSession | None,
        device: str,
    ) -> None:
        self._directory, self._aspects, self._llm_session = directory, record.config.aspects, llm_session
        labels = select_stored_labels(directory, OPINIONS_FILE, self._aspects)
        self._machine_labels = select_llm_labels(directory, self._aspects)
        self._corrections = Corrections(labels, table, record.text, record.overall, record.options.seed, device)
        if labels or self._machine_labels:
            try:
                check_correctable(record.options.pretrained)
            except AspectraError as error:
                file_name = OPINIONS_FILE if labels else LLM_OPINIONS_FILE
                raise error.with_context("", f" Or move {file_name} out of {directory.path}.") from None

    def find_training_reason(self) -> str | None:
        """Return why the labels cannot be applied without training, or None if they can."""
        directory = self._directory
        is_lost = directory.state.labels_checksum and not directory.has_entry(UNCORRECTED_MODEL_DIRECTORY)
        if is_lost and (self._needs_llm_labels() or self._compute_checksum() != directory.state.labels_checksum):
            return f"the labels have changed and {UNCORRECTED_MODEL_DIRECTORY} is missing"
        return None

    def update_model(self, rater: Rater) -> Rater | None:
        """Replace the directory's model, which is `rater`, if it does not have the current labels.

        Returns:
            The new model, or None if `rater` is up to date.

        Raises:
            AspectraError: The LLM or the correction fails, or an output may not be replaced.
        """
        directory = self._directory
        has_uncorrected_model = directory.has_entry(UNCORRECTED_MODEL_DIRECTORY)
        is_interrupted = has_uncorrected_model and directory.state.labels_checksum is None
        has_same_labels = self._compute_checksum() == directory.state.labels_checksum
        if has_same_labels and not (is_interrupted or self._needs_llm_labels()):
            return None
        directory.check_replaceable(MODEL_DIRECTORY, UNCORRECTED_MODEL_DIRECTORY)
        uncorrected_rater = self._load_uncorrected_model() if has_uncorrected_model else rater
        if self._needs_llm_labels():
            self._store_llm_labels(uncorrected_rater)
        checksum = self._compute_checksum()
        if checksum is None:
            report_info("There are no labels any more, so the uncorrected model is restored.")
            self._save_model(uncorrected_rater, MODEL_DIRECTORY, labels_checksum=None)
            directory.remove_directory(UNCORRECTED_MODEL_DIRECTORY)
            return uncorrected_rater
        self._report_labels()
        corrected_rater = self._corrections.apply_labels(uncorrected_rater, self._machine_labels)
        if not has_uncorrected_model:
            self._save_model(uncorrected_rater, UNCORRECTED_MODEL_DIRECTORY)
        self._save_model(corrected_rater, MODEL_DIRECTORY, labels_checksum=checksum)
        return corrected_rater

    def _get_llm_record(self) -> LlmRecord | None:
        endpoint = self._llm_session and self._llm_session.endpoint
        return LlmRecord(model=endpoint.model, token_budget=endpoint.token_budget) if endpoint else None

    def _needs_llm_labels(self) -> bool:
        record = self._get_llm_record()
        return record is not None and (record != self._directory.state.llm or self._machine_labels is None)

    def _store_llm_labels(self, rater: Rater) -> None:
        assert self._llm_session is not None
        self._directory.check_replaceable(LLM_OPINIONS_FILE)
        labels = label_sentences(
            self._llm_session, rater.aspects, self._corrections.pick_sentences(rater, self._llm_session)
        )
        with self._directory.write_outputs(llm=self._get_llm_record(), llm_aspects=self._aspects) as staging_directory:
            LabelSet.from_opinion_labels(labels, LLM_OPINIONS_FILE).save(staging_directory / LLM_OPINIONS_FILE)
        self._machine_labels = select_llm_labels(self._directory, self._aspects)

    def _load_uncorrected_model(self) -> Rater:
        try:
            return Rater.load(self._directory.path / UNCORRECTED_MODEL_DIRECTORY)
        except AspectraError as error:
            raise error.with_context("", " To train a new model, delete its directory.") from error

    def _save_model(self, rater: Rater, name: str, **state_fields: object) -> None:
        with self._directory.write_outputs(**state_fields) as staging_directory:
            rater.save(staging_directory / name)

    def _report_labels(self) -> None:
        sources = {OPINIONS_FILE: self._corrections.labels, LLM_OPINIONS_FILE: self._machine_labels}
        counts = (f"{len(labels.texts):,} sentence(s) in {name}" for name, labels in sources.items() if labels)
        report_info(f"Correcting the model with {' and '.join(counts)}.")

    def _compute_checksum(self) -> str | None:
        """Return the SHA-256 of the labels, or None if there are none."""
        label_sets: list[OpinionLabels | None] = [self._corrections.labels, self._machine_labels]
        content = [
            labels and [labels.texts, labels.mask.tobytes().hex(), labels.denied_aspects] for labels in label_sets
        ]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest() if any(content) else None
