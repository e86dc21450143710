"""The names stored in a model are its file format. They are literals here, so that renaming one fails a test."""

import json
from dataclasses import fields

import onnx
import pytest
import safetensors.numpy

from aspectra.persistence import keys
from aspectra.schema.aspects import Aspect
from aspectra.schema.manifest import (
    Calibration,
    KeywordThresholds,
    LearnedAspect,
    Manifest,
    OodStatistics,
    OpinionThresholds,
    RatingMetadata,
)
from aspectra.schema.opinions import OpinionValidation
from aspectra.schema.packing import Packing
from aspectra.schema.scale import Scale
from aspectra.schema.scores import AspectScores, Evaluation

ASPECT_FIELDS = "name column keywords scale missing description exclude labels continuous"
SCORE_FIELDS = (
    "accuracy mse n mae within_one accuracy_interval mse_interval calibration_error contrast majority_accuracy "
    "majority_mse"
)
MANIFEST_FIELDS = {
    Manifest: "format tokenizer_version network settings packing text main_text seed reviews rating checksums",
    RatingMetadata: (
        "aspects overall reads_overall calibration familiarity dev dev_with_overall keyword_thresholds "
        "opinion_thresholds teachers opinion_validation"
    ),
    KeywordThresholds: "mention unrated_mention competition_weight neutral_range",
    OpinionThresholds: "mention neutral_weight other contrary conflicting",
    OpinionValidation: "before after held_out_sentences labelled_sentences",
    Aspect: ASPECT_FIELDS,
    LearnedAspect: f"{ASPECT_FIELDS} supervision majority learned_keywords unused_keywords",
    Scale: "low high step",
    Calibration: "temperature squared_weight",
    OodStatistics: "mean spread",
    Evaluation: f"{SCORE_FIELDS} aspects reviews left_out without_text",
    AspectScores: f"{SCORE_FIELDS} levels confusion",
}
FILE_NAMES = {"model.json", "vocabulary.json", "arrays.safetensors", "weights.safetensors", "model.onnx"}
INPUT_NAMES = ("ids", "columns", "block_unit", "unit_review", "overall")
CLAUSE_INPUT_NAMES = ("clauses", "clause_continues", "clause_review")


@pytest.mark.parametrize("schema_class", MANIFEST_FIELDS)
def test_manifest_fields(schema_class):
    assert list(schema_class.model_fields) == MANIFEST_FIELDS[schema_class].split()


def test_packing_fields():
    assert [field.name for field in fields(Packing)] == ["unit", "block", "gap", "row", "clause_alignment"]


def test_manifest_contains_its_signature_field():
    assert keys.SIGNATURE_FIELD in Manifest.model_fields


def test_file_names(model):
    assert {path.name for path in model.iterdir()} == {*FILE_NAMES, "vectors"}
    assert {path.name for path in (model / "vectors").iterdir()} == FILE_NAMES


def test_vocabulary_keys(model):
    assert list(json.loads((model / "vocabulary.json").read_bytes())) == ["tokens", "counts"]


@pytest.mark.parametrize(
    ("directory", "expected_keys"),
    [(".", {"seen", "questions", "sentence_table", "sentence_scales"}), ("vectors", {"keys", "frequencies"})],
)
def test_array_keys(model, directory, expected_keys):
    assert set(safetensors.numpy.load((model / directory / "arrays.safetensors").read_bytes())) == expected_keys


@pytest.mark.parametrize(
    ("directory", "expected_keys"), [(".", {"word_vectors"}), ("vectors", {"table.weight", "weights"})]
)
def test_keys_of_weights_that_are_read_without_a_network(model, directory, expected_keys):
    assert set(safetensors.numpy.load((model / directory / "weights.safetensors").read_bytes())) >= expected_keys


@pytest.mark.parametrize(
    ("directory", "expected_inputs", "expected_outputs"),
    [
        (".", INPUT_NAMES + CLAUSE_INPUT_NAMES, ["logits", "mentions", "clause_polarities"]),
        ("vectors", INPUT_NAMES, ["reviews"]),
    ],
)
def test_onnx_input_and_output_names(model, directory, expected_inputs, expected_outputs):
    graph = onnx.load(model / directory / "model.onnx").graph
    assert tuple(node.name for node in graph.input) == expected_inputs
    assert [node.name for node in graph.output] == expected_outputs


def test_manifest_stores_thresholds_instead_of_relying_on_defaults(model):
    rating = json.loads((model / "model.json").read_bytes())["rating"]
    assert list(rating["opinion_thresholds"]) == MANIFEST_FIELDS[OpinionThresholds].split()
    assert list(rating["keyword_thresholds"]) == MANIFEST_FIELDS[KeywordThresholds].split()


def test_keyword_threshold_defaults_are_those_of_format_1():
    assert tuple(KeywordThresholds().model_dump().values()) == (0.92, 0.75, 7, (-0.14, -0.1))


def test_keys_of_keyword_evidence():
    assert (keys.AFFINITY, keys.PHRASES, keys.RELEVANCE) == ("affinity", "phrases", "relevance")
    assert (keys.RELEVANCE_OUTPUT, keys.POLARITY_OUTPUT) == ("relevance", "polarity")


def test_keys_of_optional_components():
    assert keys.ENCODER_FILES == ("tokenizer.json", "encoder.json")
    assert keys.SUBWORD_AFFINITY == "piece_affinity"
    assert keys.ATTENTION_OUTPUTS == ("words", "sentences", "keywords_of_words", "keywords_of_sentences")
