"""Rating reviews with a trained model."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from aspectra.arrays import compute_softmax, sum_segments
from aspectra.data import RowBatch, Source, Table, append_columns, check_column_conflicts, open_table
from aspectra.data.columns import match_aspect_columns, match_rating_columns
from aspectra.data.parsing.placeholders import remove_placeholders
from aspectra.data.rating_reader import RatingReader
from aspectra.errors import AspectraError
from aspectra.evaluation.accumulator import MetricsAccumulator
from aspectra.inference.batching import iter_text_batches, iter_text_slices
from aspectra.inference.column_matching import TextColumns
from aspectra.inference.decoding import decode_levels
from aspectra.inference.embedder import Embedder
from aspectra.inference.evidence import ClauseOpinions, OpinionDetector, build_evidence
from aspectra.inference.mention_scoring import KeywordScorer
from aspectra.inference.model import ColumnNames, Model
from aspectra.inference.ood import OodDetector
from aspectra.inference.opinion_decoding import OpinionDecoder
from aspectra.inference.predictions import Predictions, get_output_columns
from aspectra.persistence import keys
from aspectra.persistence.artifacts import ModelArtifacts
from aspectra.progress import report_info, report_warning
from aspectra.schema.aspects import Aspect
from aspectra.schema.scale import get_level_counts, interpolate_values, to_level_values
from aspectra.schema.scores import Evaluation
from aspectra.text.corpus import CLAUSE, Corpus
from aspectra.text.hashes import find_hashed_texts
from aspectra.text.keyword_index import find_phrase

if TYPE_CHECKING:
    from aspectra.inference.attention import Attention
    from aspectra.inference.sentence_encoder import SentenceEncoder
    from aspectra.visualization.explanation import Explanation

# Without ratings the prior over levels is unknown. This λ selects the level nearest the mean, which minimizes the MSE.
_UNRATED_SQUARED_WEIGHT = 100


class Rater(Model):
    """Rates each aspect of each review. It is thread-safe and picklable.

    Attributes:
        aspects: Each aspect's scale, keywords and supervision.
        rating: The rating metadata, with the dev scores in `rating.dev`.
    """

    def __init__(self, artifacts: ModelArtifacts, threads: int | None = None) -> None:
        if artifacts.manifest.rating is None:
            raise AspectraError(f"The model {artifacts.name} is a vector model, not a rater. Train a rater first.")
        super().__init__(artifacts, threads)
        self.rating = artifacts.manifest.rating
        self.aspects = self.rating.aspects
        self._ood_detector = OodDetector(self._vocabulary)
        self._scales = [aspect.scale for aspect in self.aspects]
        self._level_counts = get_level_counts(self._scales)
        self._level_values = to_level_values(np.arange(self._level_counts.max())[:, None], self._scales)
        self._is_rated = np.array([aspect.supervision == "ratings" for aspect in self.aspects])
        self._squared_weights = np.where(
            self._is_rated, self.rating.calibration.squared_weight, _UNRATED_SQUARED_WEIGHT
        )
        self._has_keywords = np.array([bool(aspect.learned_keywords) for aspect in self.aspects])
        self._detector: OpinionDetector = (
            OpinionDecoder(self.rating.opinion_thresholds)
            if self.rating.opinion_thresholds
            else KeywordScorer(artifacts, self.rating.keyword_thresholds, self._is_rated)
        )
        self._excluded_phrases = [
            (index, token_ids)
            for index, aspect in enumerate(self.aspects)
            for phrase in aspect.exclude
            if (token_ids := self._vocabulary.encode_phrase(phrase))
        ]

    @cached_property
    def embedder(self) -> Embedder:
        """The review and sentence vectors that were trained on the rater's text."""
        return Embedder.from_artifacts(self.artifacts, self.threads)

    @cached_property
    def sentence_encoder(self) -> "SentenceEncoder":
        """The encoder that themes are found with."""
        from aspectra.inference.sentence_encoder import SentenceEncoder

        return SentenceEncoder.from_artifacts(self.artifacts)

    def rate(self, reviews: Source, text: ColumnNames = None, *, evidence: bool = False, overall: bool = True) -> Any:
        """Rate each aspect of each review.

        Args:
            reviews: A path, a list of texts or of records, or a Polars, pandas or Arrow table.
            text: The names of the text columns. Defaults to those used in training.
            evidence: If True, also add `<aspect>_evidence`, the spans that mention the aspect.
            overall: If False, ignore the overall stars.

        Returns:
            The table with `<aspect>_pred`, `_expected`, `_confidence` and `_mentioned` added. It has the type of
            `reviews`, or is a Polars table for a path or a list.

        Raises:
            AspectraError: A text column is missing, the stars are off their scale, or the table already has one of the
                output columns.
        """
        table = open_table(reviews)
        check_column_conflicts(table, get_output_columns(self.aspects, evidence))
        return append_columns(reviews, self.predict_columns(table, text, evidence=evidence, overall=overall), table)

    def evaluate(self, reviews: Source, text: ColumnNames = None, *, overall: bool = True) -> Evaluation:
        """Score the model against the ratings in a table, excluding reviews whose ratings it was trained on.

        Args:
            reviews: As in `rate`, with each aspect's ratings in its training column or in a column of its name.
            text: As in `rate`.
            overall: As in `rate`.

        Returns:
            The scores, pooled and for each aspect.

        Raises:
            AspectraError: A column is missing, a rating is invalid, or no rated review remains.
        """
        table = open_table(reviews)
        text_columns = self.resolve_text_columns(table, text)
        aspects = match_rating_columns(self.aspects, table, keep_mostly_valid=True)
        rating_columns = [aspect.column for aspect in aspects if aspect.column]
        if not rating_columns:
            table.find_column(self.aspects[0].column or self.aspects[0].name)  # raises, and suggests the nearest name
        accumulator, readers = MetricsAccumulator(self.aspects), list(map(RatingReader, aspects))
        batches = self.predict_table(
            table, text_columns.assignments, overall=overall, extra_columns=rating_columns, stage="Scoring"
        )
        with closing(batches):
            for rows, predictions in batches:
                level_indices = np.column_stack([reader.read_level_indices(rows) for reader in readers])
                y_true = to_level_values(level_indices, self._scales)
                is_seen = self.has_seen(rows.get_texts(text_columns.names, keep_placeholders=True))
                accumulator.add_batch(y_true, predictions.pred, predictions.expected, predictions.confidence, is_seen)
        for reader in readers:
            reader.report_summary()
        return accumulator.compute_scores(table.name)

    def explain(self, review: str | dict[str, Any]) -> "Explanation":
        """Rate one review for display.

        Args:
            review: A text, or a record with the model's text columns.

        Returns:
            The ratings and evidence, which render in colour in a notebook or through `rich.print`.

        Raises:
            AspectraError: As in `rate`.
        """
        from aspectra.visualization.explanation import Explanation

        table = open_table([review])
        ((rows, predictions),) = self.predict_table(table, evidence=True)
        texts = rows.get_texts(self.resolve_text_columns(table).names).row(0, named=True)
        return Explanation.from_record(self.aspects, texts, predictions.to_frame(self.aspects).row(0, named=True))

    def attention(self, review: str | dict[str, Any]) -> "Attention":
        """Compute the attention weights of the `comprehension` network for one review.

        Args:
            review: A text, or a record with the model's text columns.

        Returns:
            The weights as tables, which render as a heat map in a notebook.

        Raises:
            AspectraError: The network is not `comprehension`, or `review` has no tokens.
        """
        from aspectra.inference.attention import Attention

        if keys.ATTENTION_OUTPUTS[0] not in self._session.output_names:
            raise AspectraError(
                f"The {self.manifest.network} network has no attention hops. Train with `network='comprehension'`.",
                network=self.manifest.network,
            )
        table = open_table([review])
        text_columns = self.resolve_text_columns(table)
        texts = table.read().get_texts(text_columns.names)
        corpus, spans = self._vocabulary.encode_with_spans(texts)
        if not len(corpus.ids):
            raise AspectraError("`review` contains no tokens; attention needs at least one.")
        (output,) = self._session.run_batches(_remap_columns(corpus, text_columns), keys.ATTENTION_OUTPUTS)
        keywords_by_aspect = {
            aspect.name: [self._vocabulary.tokens[token_id] if token_id else None for token_id in token_ids]
            for aspect, token_ids in zip(self.aspects, self.artifacts.arrays[keys.QUESTIONS].tolist(), strict=True)
        }
        return Attention.from_graph_output(texts, corpus, spans, output, keywords_by_aspect)

    def has_seen(self, texts: pl.DataFrame) -> np.ndarray:
        """Return a mask of the rows of `texts`, in the model's column order, whose ratings the model was trained on."""
        seen_hashes, cleaned_texts = self.artifacts.arrays[keys.SEEN_HASHES], remove_placeholders(texts)
        mask = find_hashed_texts(cleaned_texts, seen_hashes)
        # Format 1 models hashed their texts with the placeholders.
        return mask if cleaned_texts.equals(texts) else mask | find_hashed_texts(texts, seen_hashes)

    def predict_columns(
        self, table: Table, text: ColumnNames = None, *, evidence: bool = False, overall: bool = True
    ) -> pl.DataFrame:
        """Return only the columns that `rate` adds to `table`. `text`, `evidence` and `overall` are as in `rate`."""
        batches = [batch for _, batch in self.predict_table(table, text, evidence=evidence, overall=overall)]
        return Predictions.concatenate(batches).to_frame(self.aspects)

    def predict_table(
        self,
        table: Table,
        text: ColumnNames = None,
        *,
        evidence: bool = False,
        overall: bool = True,
        extra_columns: Sequence[str] | None = (),
        stage: str | None = None,
    ) -> Generator[tuple[RowBatch, Predictions], None, None]:
        """Rate a table of any size, batch by batch, and warn at the end about out-of-distribution rows.

        Args:
            table: The reviews.
            text: As in `rate`.
            evidence: As in `rate`.
            overall: As in `rate`.
            extra_columns: The columns to read besides the model's inputs. None reads all.
            stage: If given, progress in rows is reported under this name.

        Yields:
            Each batch of rows with its predictions.

        Raises:
            AspectraError: A text column is missing, or the stars are off their scale.
        """
        text_columns = self.resolve_text_columns(table, text)
        stars = self._find_overall_stars(table) if overall else None
        if stars and stars.column and extra_columns is not None:
            extra_columns = [stars.column, *extra_columns]
        ood_count, stars_reader = 0, RatingReader(stars) if stars else None
        for batch in iter_text_batches(table, text_columns.names, extra_columns=extra_columns, stage=stage):
            levels = stars_reader.read_level_indices(batch.rows) if stars_reader else None
            predictions = self.predict_batch(batch.texts, text_columns, levels, evidence=evidence)
            ood_count += int(predictions.is_ood.sum())
            yield batch.rows, predictions
        if stars_reader:
            stars_reader.report_summary()
        if ood_count:
            report_warning(
                f"{ood_count:,} row(s) have text that is mostly unknown to the model (another language or subject, "
                "or noise). Their confidence is no more than chance."
            )

    def predict_texts(
        self, texts: pl.DataFrame, text_columns: TextColumns, *, evidence: bool = False, stage: str | None = None
    ) -> Predictions:
        """Return `predict_batch`'s result without stars, reporting progress in rows under `stage` if it is given."""
        return Predictions.concatenate(
            [
                self.predict_batch(batch, text_columns, evidence=evidence)
                for batch in iter_text_slices(texts, stage=stage)
            ]
        )

    def predict_batch(
        self,
        texts: pl.DataFrame,
        text_columns: TextColumns,
        overall_levels: np.ndarray | None = None,
        *,
        evidence: bool = False,
    ) -> Predictions:
        """Rate reviews that are in memory.

        Args:
            texts: The string columns that `text_columns` names.
            text_columns: The mapping of those columns to the model's.
            overall_levels: (reviews,) the level index of the overall stars, or -1 where there are none.
            evidence: If True, also build the evidence spans.

        Returns:
            The predictions for each row of `texts`.
        """
        overall = np.zeros(len(texts), np.int64) if overall_levels is None else overall_levels.astype(np.int64) + 1

        def predict_chunk(chunk: pl.DataFrame, first_row: int) -> Predictions:
            return self._predict_chunk(chunk, text_columns, overall[first_row : first_row + len(chunk)], evidence)

        return Predictions.concatenate(self._session.map_chunks(predict_chunk, texts))

    def _validate_artifacts(self) -> None:
        table = open_table(["Good"])
        texts = table.read().frame
        self.predict_batch(texts, self.resolve_text_columns(table))
        self.has_seen(texts)  # with an opinion head, prediction reads none of the arrays

    def _find_overall_stars(self, table: Table) -> Aspect | None:
        """Return the overall stars if the network takes them as an input and `table` has their column."""
        stars = self.rating.overall
        if not (stars and stars.column and self.rating.reads_overall) or table.is_text_only:
            return None
        (matched_stars,) = match_aspect_columns([stars], table.columns, table.name, by_name=False)
        if matched_stars.column is None and table.paths:
            report_info(f"{table.name} has no column {stars.column!r}, so the ratings come from the text alone.")
        return matched_stars if matched_stars.column else None

    def _predict_chunk(
        self, texts: pl.DataFrame, text_columns: TextColumns, overall: np.ndarray, with_evidence: bool
    ) -> Predictions:
        tokenizer = self.artifacts.subword_tokenizer
        if with_evidence or tokenizer:
            corpus, spans = self._vocabulary.encode_with_spans(texts)
        else:
            corpus, spans = self._vocabulary.encode(texts), None
        inputs = tokenizer.encode(texts, corpus, spans) if tokenizer and spans else corpus  # with the same clauses
        logits, scores = self._run_network(_remap_columns(inputs, text_columns), overall, with_evidence)
        clause_starts = corpus.find_starts(CLAUSE)
        mention_mask = np.zeros((len(self.aspects), 0), bool)  # (aspects, clauses)
        opinions = ClauseOpinions(*np.zeros((3, 0), np.int64))
        if len(clause_starts):
            mention_mask = self._detector.detect_mentions(scores, corpus, inputs) & self._has_keywords[:, None]
            for aspect_index, phrase in self._excluded_phrases:
                clause_indices = np.searchsorted(clause_starts, find_phrase(corpus, phrase), "right") - 1
                mention_mask[aspect_index, clause_indices] = False
            if with_evidence:
                opinions = self._detector.classify_polarities(scores, mention_mask, corpus)
        is_mentioned = sum_segments(mention_mask.T, np.searchsorted(clause_starts, corpus.offsets)) > 0
        evidence = build_evidence(texts, corpus, spans, opinions) if with_evidence and spans else None

        is_ood = self._ood_detector.detect(corpus, self.rating.familiarity)
        pred, expected, confidence = self._decode_logits(logits, is_ood)
        has_tokens = corpus.lengths[:, None] > 0
        return Predictions(
            pred=np.where(has_tokens, pred, np.nan),
            expected=np.where(has_tokens, expected, np.nan).astype(np.float32),
            confidence=np.where(has_tokens & self._is_rated, confidence, np.nan),
            mentioned=np.where(has_tokens & self._has_keywords, is_mentioned, np.float32(np.nan)),
            is_ood=is_ood,
            evidence=evidence,
        )

    def _run_network(
        self, inputs: Corpus, overall: np.ndarray, with_polarity: bool
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the (reviews, aspects, levels) logits, and the detector's scores for each clause."""
        logits = np.zeros((len(inputs), len(self.aspects), self._level_counts.max()), np.float32)
        output_names, batch_scores = [keys.LOGITS_OUTPUT, *self._detector.get_output_names(with_polarity)], []
        for batch in self._session.run_batches(inputs, output_names, overall):
            logits[batch.rows] = batch.outputs[0]
            batch_scores.append(self._detector.pool_outputs(batch, batch.outputs[1:]))
        return logits, [np.concatenate(arrays) for arrays in zip(*batch_scores, strict=True)]

    def _decode_logits(self, logits: np.ndarray, is_ood: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the predicted rating, the expected rating and the confidence, each as (reviews, aspects)."""
        probabilities = compute_softmax(logits / self.rating.calibration.temperature)
        level_indices = decode_levels(probabilities, self._level_counts, self._squared_weights[:, None])
        mean_indices = probabilities @ np.arange(probabilities.shape[2], dtype=np.float32)
        aspect_indices = np.arange(len(self.aspects))
        confidence = probabilities[np.arange(len(logits))[:, None], aspect_indices, level_indices]
        np.minimum(confidence, 1 / self._level_counts, out=confidence, where=is_ood[:, None])  # capped at chance
        pred = self._level_values[level_indices, aspect_indices]
        return pred, interpolate_values(mean_indices, self._scales), confidence


def _remap_columns(corpus: Corpus, text_columns: TextColumns) -> Corpus:
    """Replace each token's table column index with the model's."""
    return replace(corpus, column_indices=text_columns.model_indices[corpus.column_indices])
