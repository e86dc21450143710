"""Which pretrained models serve each language, and the checksums of their files."""

from dataclasses import dataclass
from typing import Literal

# How inputs are scaled for int8 weights. "none" keeps float32.
Quantization = Literal["none", "per-sequence", "per-token"]

FILE_NAMES = ("config.json", "tokenizer.json", "model.safetensors")


@dataclass(frozen=True)
class HubModel:
    """A model on the Hugging Face hub.

    Attributes:
        name: The repository.
        revision: The commit that the checksums were taken from.
        checksums: The SHA-256 of each of FILE_NAMES.
        quantization: The fastest setting that keeps the model accurate on a CPU.
    """

    name: str
    revision: str
    checksums: tuple[str, str, str]
    quantization: Quantization = "per-sequence"


@dataclass(frozen=True)
class ModelSet:
    """The three models that are used together, and the ISO 639-1 codes of the languages that all of them know."""

    name: str
    languages: frozenset[str]
    entailment: HubModel
    sentence: HubModel
    static: HubModel

    @property
    def models(self) -> tuple[HubModel, HubModel, HubModel]:
        """The entailment, sentence and static models."""
        return self.entailment, self.sentence, self.static


ENGLISH = ModelSet(
    name="english",
    languages=frozenset({"en"}),
    entailment=HubModel(
        "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33",
        "262ae02f29173eec1c250f90804dc7edc677dcff",
        (
            "dc6de98193d85d4c45f96724e6dd3672b897af3f1592e02625b9a71be795887b",
            "05402ffae6dd382a8491b1d29bfc139bec5d332662e86a026f433ce54c25c202",
            "56b89067a4e60362f498f39b7067020911618fad37d64fa23a5f959a04fd4080",
        ),
    ),
    sentence=HubModel(
        "sentence-transformers/all-MiniLM-L6-v2",
        "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        (
            "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41",
            "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
            "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
        ),
    ),
    static=HubModel(
        "minishlab/potion-base-8M",
        "bf8b056651a2c21b8d2565580b8569da283cab23",
        (
            "2a6ac0e9aaa356a68a5688070db78fc3a464fefe85d2f06a1905ce3718687553",
            "e67e803f624fb4d67dea1c730d06e1067e1b14d830e2c2202569e3ef0f70bb50",
            "f65d0f325faadc1e121c319e2faa41170d3fa07d8c89abd48ca5358d9a223de2",
        ),
    ),
)

# The languages of the multilingual sentence model, which knows the fewest.
_MULTILINGUAL_CODES = (
    "ar bg ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt lv mk mn mr ms my nb nl no pl pt "
    "ro ru sk sl sq sr sv th tr uk ur vi zh"
)

MULTILINGUAL = ModelSet(
    name="multilingual",
    languages=frozenset(_MULTILINGUAL_CODES.split()),
    entailment=HubModel(
        "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli",
        "8adb042d524ecd5c26d3e3ba0e3fbcf7e2d0864c",
        (
            "4e4430c95100d613df80fa01276f231931e1b535557cf62fbb3cc50323e50cca",
            "3aca3ce69a0a35aeb144a52c4f1d41c4246b8785f8f398315cc8fb6b24057810",
            "65af59b1ff4450b09ecbf13ca35c840dbf038b26ff8e10e5ea89ca724828ed1e",
        ),
        # Its activations have outliers: its scores correlate with float32's at 0.67 per sequence, and 0.997 per token.
        quantization="per-token",
    ),
    sentence=HubModel(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        (
            "6300193cb75e01cf80c96decef7187dfb33094d97cc1490b7ead6ff134476e4e",
            "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8",
            "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
        ),
    ),
    static=HubModel(
        "minishlab/potion-multilingual-128M",
        "73908c3438cf03b6a01bcb9611d62b23d0726f08",
        (
            "595e4cab2093732efd5dbe084fd5c1826b5eea693b73b4c1fd971672867d2e54",
            "19f1909063da3cfe3bd83a782381f040dccea475f4816de11116444a73e1b6a1",
            "14b5eb39cb4ce5666da8ad1f3dc6be4346e9b2d601c073302fa0a31bf7943397",
        ),
    ),
)


def get_model_set(language: str) -> ModelSet:
    """Return the English models for the code "en", and the multilingual ones for any other."""
    return ENGLISH if language == "en" else MULTILINGUAL
