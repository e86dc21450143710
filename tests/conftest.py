import runpy
import subprocess
import sys
from pathlib import Path
from string import ascii_lowercase

import pytest
from hypothesis import settings

import aspectra
from aspectra.cli import main
from aspectra.data.synthetic import ASPECTS, sample_reviews
from aspectra.progress import logger

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def pretrained_directory(tmp_path_factory):
    """The directory of the stand-in pretrained models. All tests and their subprocesses use it, and a new cache."""
    directory = tmp_path_factory.mktemp("pretrained")
    runpy.run_path(str(Path(__file__).with_name("stand_ins.py")))["write_stand_ins"](directory)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("ASPECTRA_PRETRAINED_DIR", str(directory))
        monkeypatch.setenv("ASPECTRA_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield directory


@pytest.fixture(scope="session", autouse=True)
def short_opinion_stage():
    with pytest.MonkeyPatch.context() as monkeypatch:
        runpy.run_path(str(Path(__file__).with_name("short_training.py")))["shorten_opinion_stage"](monkeypatch)
        yield


@pytest.fixture(scope="session")
def reviews():
    """Synthetic reviews, which `rater` was trained on."""
    return sample_reviews(1200)


@pytest.fixture(scope="session")
def unseen():
    """Synthetic reviews that `rater` was not trained on."""
    return sample_reviews(400, seed=1)


@pytest.fixture(scope="session")
def rater(reviews):
    return aspectra.train(reviews, ["title", "review"], ASPECTS, overall="stars")


@pytest.fixture(scope="session")
def model(rater, tmp_path_factory):
    """The directory that `rater` is saved as."""
    path = tmp_path_factory.mktemp("saved") / "model"
    rater.save(path)
    return path


@pytest.fixture(scope="session")
def encoder(reviews, tmp_path_factory):
    """The directory of a tiny random BERT, whose vocabulary has the sample's words and single-letter subwords."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    words = sorted(set(reviews["review"].str.to_lowercase().str.extract_all("[a-z]+").explode().drop_nulls()))
    tokens = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *".,",
        *words,
        *(f"##{letter}" for letter in ascii_lowercase),
    ]
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    path = tmp_path_factory.mktemp("encoder")
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        BertModel(BertConfig(vocab_size=len(tokens), max_position_embeddings=64, **sizes)).save_pretrained(path)
    BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(path)
    return path


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run a command in this process, and return its exit code and output as `subprocess.run` does."""

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["aspectra", *map(str, arguments)])
        for name, value in (("handlers", []), ("propagate", True), ("level", logger.level)):
            monkeypatch.setattr(logger, name, value)
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main()
        return subprocess.CompletedProcess(sys.argv, exit_info.value.code, *capsys.readouterr())

    return run_command
