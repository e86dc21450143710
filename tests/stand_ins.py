"""Tiny stand-ins for the pretrained models, with the same files and architectures, and weights set by formula.

They know the words of the synthetic sample and a few general ones. The entailment model's log-odds are about 3 if a
hypothesis of one of these forms is true, and about -7 otherwise:

    The sentiment is positive.    The sentiment about the ASPECT is negative.    This is about ASPECT, K1 or K2.
"""

import json
from itertools import product
from string import ascii_lowercase

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors

from aspectra.data.synthetic import _LEXICON, _NEUTRAL_TEMPLATES, _OPINION_TEMPLATES, _TITLES
from aspectra.discovery.word_scores import (
    _GENERIC_PROTOTYPES,
    _GRAMMAR_PROTOTYPES,
    _SENTIMENT_PROTOTYPES,
    _SUBJECT_PROTOTYPES,
)
from aspectra.training.pretrained.catalog import ENGLISH, MULTILINGUAL

NOUNS = {aspect: [*nouns, *(f"{noun}s" for noun in nouns)] for aspect, (nouns, _) in _LEXICON.items()}
ADJECTIVES = {
    polarity: [word for _, levels in _LEXICON.values() for level in levels[level_range] for word in level] + general
    for polarity, level_range, general in [
        ("negative", slice(0, 2), ["bad", "terrible", "awful", "poor", "dirty", "expensive", "never"]),
        ("positive", slice(3, 5), ["good", "great", "excellent", "nice", "clean", "cheap", "love"]),
    ]
}
# Proposals compare words with these. They share an axis of their own, so that no noun is near one by chance.
PROTOTYPE_WORDS = " ".join(
    _SENTIMENT_PROTOTYPES + _SUBJECT_PROTOTYPES + _GENERIC_PROTOTYPES + _GRAMMAR_PROTOTYPES
).split()
SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
FACTS = [f"{aspect}0{kind}" for aspect, kind in product([*NOUNS, "any"], ["about", *ADJECTIVES])]

# The last three dimensions make layer normalization an identity. One cancels the sum of the features, and two large
# constants fix the variance.
HIDDEN_SIZE = 48
FEATURE_COUNT = HIDDEN_SIZE - 3
ANCHOR = np.r_[np.zeros(HIDDEN_SIZE - 2), 1000, -1000]
NORM_WEIGHT = np.where(ANCHOR == 0, ANCHOR.std(), 0)
IDENTITY = np.eye(HIDDEN_SIZE)
CONFIG = {
    "hidden_size": HIDDEN_SIZE,
    "intermediate_size": HIDDEN_SIZE,
    "num_attention_heads": 1,
    "max_position_embeddings": 512,
    "layer_norm_eps": 1e-7,
}


def write_stand_ins(directory):
    """Write both sets of models into `directory`, as `aspectra download` would."""
    stand_ins = [build_entailment_model(), *build_vector_models()]
    for model_set in (ENGLISH, MULTILINGUAL):
        for model, (config, tokenizer, weights) in zip(model_set.models, stand_ins, strict=True):
            path = directory / model.name
            path.mkdir(parents=True)
            (path / "config.json").write_text(json.dumps(config | {"vocab_size": tokenizer.get_vocab_size()}))
            tokenizer.save(str(path / "tokenizer.json"))
            tensors = {name: np.ascontiguousarray(weight, np.float32) for name, weight in weights.items()}
            save_file(tensors, path / "model.safetensors", {"format": "pt"})


def build_vector_models():
    """Return the sentence model, which averages the word vectors, and the static model, which holds them."""
    text = " ".join([*_OPINION_TEMPLATES, *_NEUTRAL_TEMPLATES, *_TITLES]).lower()
    directions = {word: np.zeros(FEATURE_COUNT) for word in text.split() if word.isalpha()}
    axes = np.eye(FEATURE_COUNT)
    for index, words in enumerate(ADJECTIVES.values()):
        directions |= dict.fromkeys(words, 0.5 * axes[len(NOUNS) + index])
    for axis, (aspect, (_, levels)) in zip(axes, _LEXICON.items(), strict=False):
        directions |= {word: directions.get(word, 0) + 0.3 * axis for level in levels for word in level}
        directions |= dict.fromkeys(NOUNS[aspect], axis)
    directions["average"] = axes[-2]  # themes take its neighbors for bare sentiment, so it must not be near the price
    subwords = [prefix + letter for prefix in ("", "##") for letter in ascii_lowercase]
    tokens = list(dict.fromkeys([*SPECIAL_TOKENS, *directions, *subwords, *PROTOTYPE_WORDS]))
    directions = dict.fromkeys(PROTOTYPE_WORDS, axes[-1]) | directions
    vectors = np.random.default_rng(0).normal(0, 0.03, (len(tokens), FEATURE_COUNT))
    vectors += [directions.get(token, np.zeros(FEATURE_COUNT)) for token in tokens]
    weights = build_encoder_weights(vectors, ("query", "key", "value"), layer_count=1)
    weights["embeddings.position_embeddings.weight"] = np.zeros((512, HIDDEN_SIZE))
    weights["embeddings.token_type_embeddings.weight"] = np.zeros((2, HIDDEN_SIZE))
    weights["encoder.layer.0.output.LayerNorm.weight"] = NORM_WEIGHT * (np.arange(HIDDEN_SIZE) < FEATURE_COUNT)
    tokenizer = build_tokenizer(tokens, {})
    return [
        (CONFIG | {"model_type": "bert", "num_hidden_layers": 1}, tokenizer, weights),
        ({"model_type": "model2vec"}, tokenizer, {"embeddings": vectors}),
    ]


def build_entailment_model():
    """Return a DeBERTa whose tokenizer rewrites a premise to FACTS, and a hypothesis to a question about one of them.

    In the first layer the question attends to its fact, and in the second [CLS] attends to the question. Either
    attends to [CLS] if its target is absent.
    """
    fact_count = len(FACTS)
    constant, is_first, is_fact, is_question, found, answer = range(2 * fact_count, 2 * fact_count + 6)
    tokens = [*SPECIAL_TOKENS, *FACTS, *(f"is0{fact}" for fact in FACTS)]
    vectors = np.zeros((len(tokens), FEATURE_COUNT))
    vectors[:, constant] = vectors[tokens.index("[CLS]"), is_first] = 1
    for index, fact in enumerate(FACTS):
        aspect, kind = fact.split("0")
        implied = [index, FACTS.index(f"any0{kind}"), FACTS.index(f"{aspect}0about")]
        vectors[tokens.index(fact), [*implied, is_fact]] = 1
        vectors[tokens.index(f"is0{fact}"), [fact_count + index, is_question]] = 1
    weights = build_encoder_weights(vectors, ("query_proj", "key_proj", "value_proj"), layer_count=2)
    layers = [
        ([(index, fact_count + index) for index in range(fact_count)], is_fact, found),
        ([(is_question, constant)], found, answer),
    ]
    for index, (key_query_pairs, source, target) in enumerate(layers):
        module = f"encoder.layer.{index}.attention"
        weights[f"{module}.self.query_proj.weight"][is_first, constant] = 200
        for pair in key_query_pairs:
            weights[f"{module}.self.query_proj.weight"][pair] = 400
        weights[f"{module}.self.key_proj.weight"] = weights[f"{module}.self.value_proj.weight"] = IDENTITY
        weights[f"{module}.output.dense.weight"][[target, FEATURE_COUNT], source] = 1, -1
    weights["encoder.rel_embeddings.weight"] = np.zeros((512, HIDDEN_SIZE))
    weights["encoder.LayerNorm.weight"] = weights["encoder.LayerNorm.bias"] = np.zeros(HIDDEN_SIZE)
    weights = {f"deberta.{name}": weight for name, weight in weights.items()} | {
        "pooler.dense.weight": 10 * IDENTITY,
        "pooler.dense.bias": np.zeros(HIDDEN_SIZE),
        "classifier.weight": np.outer([1, 0], IDENTITY[answer]),
        "classifier.bias": np.array([0, 7]),
    }
    config = CONFIG | {
        "model_type": "deberta-v2",
        "num_hidden_layers": 2,
        "id2label": {0: "entailment", 1: "not_entailment"},
        "pooler_hidden_size": HIDDEN_SIZE,
        "relative_attention": True,
        "position_buckets": 256,
        "position_biased_input": False,
        "pos_att_type": ["p2c", "c2p"],
        "norm_rel_ebd": "layer_norm",
        "share_att_key": True,
    }
    return config, build_tokenizer(tokens, build_fact_patterns()), weights


def build_fact_patterns():
    """Return the replacement of each regular expression, in the order in which they apply."""
    nouns, adjectives = (
        {name: rf"\b(?:{'|'.join(words)})\b" for name, words in lexicon.items()} for lexicon in (NOUNS, ADJECTIVES)
    )
    patterns = {rf"^the sentiment is {polarity}\.$": f"is0any0{polarity}" for polarity in adjectives}
    for aspect, noun in nouns.items():
        patterns[rf"^this (?:text )?is about (?:the )?{noun}.*"] = f"is0{aspect}0about"
        for polarity in adjectives:
            patterns[rf"^the sentiment about .*{noun}.* is {polarity}\.$"] = f"is0{aspect}0{polarity}"
    patterns[rf"(?:not|n't) {adjectives['positive']}"] = " bad"
    patterns[rf"(?:not|n't) {adjectives['negative']}"] = " good"
    for form in ("{0}(?: +(?:was|were|is|are|really|very))* +{1}", "{1} {0}"):
        for (aspect, noun), (polarity, adjective) in product(nouns.items(), adjectives.items()):
            patterns[form.format(noun, adjective)] = f"{aspect}0{polarity}"
    patterns |= {noun: f"{aspect}0about" for aspect, noun in nouns.items()}
    return patterns | {adjective: f"any0{polarity}" for polarity, adjective in adjectives.items()}


def build_encoder_weights(vectors, projection_names, layer_count):
    """Return the weights of an encoder that embeds its tokens as `vectors`, and whose layers change nothing."""
    padded = np.c_[vectors, -vectors.sum(axis=1), np.zeros((len(vectors), 2))]
    weights = {"embeddings.word_embeddings.weight": padded + ANCHOR}
    normalized_modules = ["embeddings"]
    for layer in (f"encoder.layer.{index}" for index in range(layer_count)):
        outputs = [f"{layer}.attention.output", f"{layer}.output"]
        normalized_modules += outputs
        biases = {f"{layer}.attention.self.{name}": 0 * ANCHOR for name in projection_names}
        biases |= {f"{layer}.intermediate.dense": 0 * ANCHOR} | {f"{output}.dense": ANCHOR for output in outputs}
        for module, bias in biases.items():
            weights |= {f"{module}.weight": 0 * IDENTITY, f"{module}.bias": bias}
    for module in normalized_modules:
        weights |= {f"{module}.LayerNorm.weight": NORM_WEIGHT, f"{module}.LayerNorm.bias": 0 * ANCHOR}
    return weights


def build_tokenizer(tokens, replacements):
    tokenizer = Tokenizer(models.WordPiece({token: index for index, token in enumerate(tokens)}, unk_token="[UNK]"))
    steps = [normalizers.Replace(Regex(pattern), replacement) for pattern, replacement in replacements.items()]
    tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase(), *steps])
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(*((name, tokens.index(name)) for name in ("[SEP]", "[CLS]")))
    return tokenizer
