"""The polarities of an opinion, and the scores of predicted opinions."""

from aspectra.schema.base import FrozenModel

# In the order of the polarity axis of every array.
POLARITY_NAMES = ("negative", "neutral", "positive")
NEGATIVE, NEUTRAL, POSITIVE = range(len(POLARITY_NAMES))


class OpinionScores(FrozenModel):
    """Micro-averaged scores over (sentence, aspect, polarity). A score is a percentage, or None if it is undefined.

    The `opinion_` fields cover positive and negative opinions, and the `complaint_` fields negative ones. The
    `_labelled`, `_predicted` and `_correct` fields count those in the labels, in the predictions and in both.

    Attributes:
        polarity_accuracy: The share of `polarity_pairs` whose positive and negative opinions are exactly the labelled.
        polarity_pairs: The number of (sentence, aspect) pairs with an opinion in both the labels and the predictions.
    """

    opinion_f1: float | None
    opinion_precision: float | None
    opinion_recall: float | None
    opinion_labelled: int
    opinion_predicted: int
    opinion_correct: int
    complaint_f1: float | None
    complaint_precision: float | None
    complaint_recall: float | None
    complaint_labelled: int
    complaint_predicted: int
    complaint_correct: int
    polarity_accuracy: float | None
    polarity_pairs: int


class OpinionEvaluation(OpinionScores):
    """The scores pooled over all aspects.

    Attributes:
        aspects: Each aspect's scores, by name.
        sentences: The number of sentences scored.
        unknown_aspects: For each labelled aspect that the model lacks, the number of its labels. They are not scored.
    """

    aspects: dict[str, OpinionScores]
    sentences: int
    unknown_aspects: dict[str, int]


class OpinionValidation(FrozenModel):
    """Scores on people's labels that were held out of a correction. The final model has learned those labels too.

    Attributes:
        before: The scores of the uncorrected model.
        after: The scores after learning all other labels.
        held_out_sentences: The number of sentences scored.
        labelled_sentences: The number of distinct sentences that people labelled, including those.
    """

    before: OpinionScores
    after: OpinionScores
    held_out_sentences: int
    labelled_sentences: int
