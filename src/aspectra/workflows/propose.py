"""Propose aspects for reviews that have no aspect ratings, and write them as an `aspects.toml` to edit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from aspectra.data import Source, open_table
from aspectra.data.aspects_file import write_aspects_file
from aspectra.errors import AspectraError, require_extra
from aspectra.inference.model import ColumnNames
from aspectra.llm.naming import request_aspect_names
from aspectra.llm.session import LlmSession
from aspectra.progress import ProgressCallback, set_callback
from aspectra.schema.aspects import MAX_ASPECTS, Aspect, normalize_name
from aspectra.text.redaction import mask_text
from aspectra.workflows.labelled_aspects import RESERVED_NAMES
from aspectra.workflows.text_columns import resolve_text_columns

if TYPE_CHECKING:
    from aspectra.discovery.proposals import KeywordGroup

DEFAULT_ASPECT_COUNT = 12

_DESCRIPTION_KEYWORDS = 4

_HEADER_LINES = (
    "Aspects proposed from the reviews' text. Rename, merge, add or delete them, and edit their keywords.",
    "A description says what its aspect covers, in a few words. Change it too, if you change the meaning.",
    "`column = false` says that no column rates the aspect. If one does, give its name instead.",
    "Then run `aspectra analyse` again, or give this file to `aspectra train` with --config.",
)


@dataclass(frozen=True)
class Proposal:
    """A candidate aspect. `share` is the fraction of reviews with one of its keywords, and `samples` are clauses."""

    name: str
    keywords: tuple[str, ...]
    share: float
    samples: tuple[str, ...]
    description: str = ""

    def to_aspect(self) -> Aspect:
        """Return the aspect to train on, which has no rating column."""
        return Aspect(name=self.name, column=None, keywords=self.keywords, description=self.description)


def propose_aspects(
    reviews: Source,
    text: ColumnNames = None,
    count: int = DEFAULT_ASPECT_COUNT,
    *,
    overall: str | None = None,
    quotes: bool = True,
    llm: str | None = None,
    llm_model: str | None = None,
    llm_budget: int | None = None,
    seed: int = 0,
    device: str = "auto",
    callback: ProgressCallback | None = None,
) -> list[Proposal]:
    """Find the distinct things that reviews judge, in any language that the pretrained models read.

    The models are downloaded on first use. `train` with the same `text`, `overall` and `seed` reuses their outputs.

    Args:
        reviews: A path, a list of texts or of records, or a Polars, pandas or Arrow table.
        text: The text columns. Optional for a table of one column.
        count: The maximum number of aspects.
        overall: The column of overall stars. With it, what low ratings speak of weighs more.
        quotes: If False, the proposals have no samples.
        llm: As in `train`, like `llm_model` and `llm_budget`. It names the aspects, from their keywords and samples.
        seed: The seed of the sampling.
        device: As in `train`.
        callback: Receives progress and messages, and can cancel.

    Returns:
        The proposed aspects, the most discussed first. Identifiers in their samples are masked.

    Raises:
        AspectraError: A parameter or a column is invalid, the models cannot be obtained, or no aspect is found.
        CancelledError: `callback` cancelled the workflow.
    """
    with require_extra("train"):
        from aspectra.discovery.proposals import propose_keyword_groups
        from aspectra.training.pretrained.language import choose_teacher_language
        from aspectra.training.pretrained.models import load_pretrained_models
        from aspectra.workflows.proposal_data import ProposalData
        from aspectra.workflows.training_context import start_training

    if not 1 <= count <= MAX_ASPECTS:
        raise AspectraError(f"`count` is {count}. Give a number from 1 to {MAX_ASPECTS}.", count=count)
    with set_callback(callback), start_training(seed, None, False, [], device) as context:
        llm_session = LlmSession.from_parameters(llm, llm_model, llm_budget)
        table = open_table(reviews)
        text_columns = resolve_text_columns(table, text)
        data = ProposalData.from_table(table, text_columns, overall, context)
        models = load_pretrained_models(choose_teacher_language(data.texts), context.device)
        sample = data.draw_clauses(models, context)
        clauses = sample.texts.tolist()
        vectors = models.embed_texts(clauses, "Embedding clauses")
        groups = propose_keyword_groups(
            clauses, vectors, sample.review_indices, sample.normalized_ratings, models, count
        )
        if not groups:
            raise AspectraError(
                f"Found no aspects in {', '.join(text_columns)} of {table.name}. Proposing takes a hundred reviews or "
                "more that say what they like or dislike. Write aspects.toml yourself: see docs/without-ratings.md."
            )
        proposals = [
            Proposal(
                name=group.name,
                keywords=group.keywords,
                share=data.compute_share(group.keywords),
                samples=tuple(map(mask_text, group.examples)) if quotes else (),
                description=_describe_group(group, models.name == "english"),
            )
            for group in groups
        ]
        return name_proposals(llm_session, proposals) if llm_session else proposals


def name_proposals(session: LlmSession, proposals: Sequence[Proposal]) -> list[Proposal]:
    """Return `proposals` under the names that the LLM of `session` gives, where those are usable and distinct."""
    names = request_aspect_names(session, [(proposal.keywords, proposal.samples) for proposal in proposals])
    used_names = {*RESERVED_NAMES, *(normalize_name(proposal.name) for proposal in proposals)}
    named_proposals = list(proposals)
    for index, name in enumerate(names):
        if name and normalize_name(name) not in used_names:
            used_names.add(normalize_name(name))
            named_proposals[index] = replace(proposals[index], name=name)
    return named_proposals


def write_proposals(proposals: Sequence[Proposal], path: str | Path) -> None:
    """Write `proposals` to `path` as an `aspects.toml`, with each aspect's share and samples as comments."""

    def list_comments(proposal: Proposal) -> list[str]:
        summary = f"In {proposal.share:.0%} of the reviews." + (" For example:" if proposal.samples else "")
        return [summary, *(f"  {' '.join(sample.split())}" for sample in proposal.samples)]

    write_aspects_file(path, _HEADER_LINES, ((list_comments(proposal), proposal.to_aspect()) for proposal in proposals))


def _describe_group(group: "KeywordGroup", is_english: bool) -> str:
    """Return a list of the first keywords, which is the form of topic that the entailment teacher is tuned on."""
    *others, last = group.keywords[:_DESCRIPTION_KEYWORDS]
    return f"{', '.join(others)} or {last}" if others and is_english else ", ".join([*others, last])
