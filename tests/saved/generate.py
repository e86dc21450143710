"""Write the current format's directory: a tiny model of each network, and `expected.json` with their output.

    python tests/saved/generate.py

The directory is replaced, so run this only while the format is unreleased. Training uses the synthetic sample and the
stand-ins for the pretrained models, and downloads nothing.
"""

import json
import os
import runpy
import shutil
from contextlib import chdir
from pathlib import Path
from string import ascii_lowercase
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch
from test_saved_models import compute_output
from transformers import BertConfig, BertModel, BertTokenizer

from aspectra import train, train_vectors
from aspectra.data.synthetic import ASPECTS, sample_reviews
from aspectra.networks.ngram import NgramSettings
from aspectra.schema.manifest import FORMAT_VERSION
from aspectra.training import rater
from aspectra.training.vectors import VECTOR_NETWORKS

SAVED_DIRECTORY = Path(__file__).resolve().parent
TEXT_COLUMNS = ["title", "review"]
ENCODER_DIRECTORY = "tiny-bert"  # relative, because the manifest stores it
HEAD_SETTINGS = {"values": 8, "hidden": 16, "clause_width": 8}
SETTINGS = {
    "fast": {"width": 16, **HEAD_SETTINGS},
    "comprehension": {"width": 16},
    "transformer": {"encoder": ENCODER_DIRECTORY, **HEAD_SETTINGS},
    "ngram": {"dimensions": 8, "ngrams": 100},
    "sentence-cnn": {"dimensions": 8, "width": 8},
}


def write_encoder(reviews):
    """Write a random one-layer BERT, whose vocabulary has the words of `reviews`, as `ENCODER_DIRECTORY`."""
    words = sorted(set(reviews["review"].str.to_lowercase().str.extract_all("[a-z]+").explode().drop_nulls()))
    subwords = [f"##{letter}" for letter in ascii_lowercase]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *".,", *words, *subwords]
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    torch.manual_seed(0)
    model = BertModel(BertConfig(vocab_size=len(tokens), max_position_embeddings=64, **sizes))
    model.save_pretrained(ENCODER_DIRECTORY)
    BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(ENCODER_DIRECTORY)


def train_models(reviews, output_directory):
    """Save each network in `output_directory`, and also as NAME-opinions if it can have an opinion head."""
    for name in VECTOR_NETWORKS:
        train_vectors(reviews, TEXT_COLUMNS, network=name, settings=SETTINGS[name]).save(output_directory / name)
    for name, network_class in rater.RATING_NETWORKS.items():
        options = {"overall": "stars", "network": name, "settings": SETTINGS[name], "device": "cpu"}
        train(reviews, TEXT_COLUMNS, ASPECTS, pretrained=False, **options).save(output_directory / name)
        if network_class.supports_opinions:
            train(reviews, TEXT_COLUMNS, ASPECTS, **options).save(output_directory / f"{name}-opinions")


def generate_saved_models():
    """Train in a temporary directory, and replace the current format's directory once all models are complete."""
    with TemporaryDirectory() as work_directory, chdir(work_directory):
        pretrained_directory, model_directory = Path(work_directory, "pretrained"), Path(work_directory, "models")
        model_directory.mkdir()
        runpy.run_path(str(SAVED_DIRECTORY.parent / "stand_ins.py"))["write_stand_ins"](pretrained_directory)
        os.environ["ASPECTRA_PRETRAINED_DIR"] = str(pretrained_directory)
        os.environ["ASPECTRA_CACHE_DIR"] = str(Path(work_directory, "cache"))
        reviews = sample_reviews(120)
        write_encoder(reviews)
        with patch.object(rater, "_VECTOR_SETTINGS", NgramSettings(**SETTINGS["ngram"])):
            train_models(reviews, model_directory)
        expected = {path.name: compute_output(path).to_dicts() for path in sorted(model_directory.iterdir())}
        serialized = json.dumps(expected, indent=1, ensure_ascii=False)
        (model_directory / "expected.json").write_text(f"{serialized}\n", encoding="utf-8")

        output_directory = SAVED_DIRECTORY / f"format-{FORMAT_VERSION}"
        shutil.rmtree(output_directory, ignore_errors=True)
        shutil.copytree(model_directory, output_directory)


if __name__ == "__main__":
    generate_saved_models()
