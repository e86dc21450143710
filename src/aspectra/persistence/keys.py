"""The names that a saved model stores. Changing a value here changes the model format.

The other stored names are the fields of `schema.manifest.Manifest`, `text.packing.ONNX_INPUT_NAMES` and each network's
weight keys.
"""

# The entries of a model directory.
MANIFEST_FILE = "model.json"
VOCABULARY_FILE = "vocabulary.json"
ARRAYS_FILE = "arrays.safetensors"
WEIGHTS_FILE = "weights.safetensors"
GRAPH_FILE = "model.onnx"
TOKENIZER_FILE = "tokenizer.json"
ENCODER_CONFIG_FILE = "encoder.json"
VECTORS_DIRECTORY = "vectors"  # a rater's vector model

COMMON_FILES = (VOCABULARY_FILE, ARRAYS_FILE, WEIGHTS_FILE, GRAPH_FILE)
ENCODER_FILES = (TOKENIZER_FILE, ENCODER_CONFIG_FILE)  # only with a pretrained encoder

# In MANIFEST_FILE.
FORMAT_FIELD = "format"
SIGNATURE_FIELD = "main_text"  # distinguishes the manifest from other programs' files named model.json

# In VOCABULARY_FILE.
TOKENS = "tokens"
TOKEN_COUNTS = "counts"

# In a rater's ARRAYS_FILE.
AFFINITY = "affinity"  # (aspects, vocabulary size)
PHRASES = "phrases"  # (phrases, 1 + tokens) the aspect index, then the token ids of a multi-word keyword
RELEVANCE = "relevance"  # (aspects,) the mean relevance of a token
SEEN_HASHES = "seen"  # (reviews,) the sorted hashes of the rated training texts
LABELLED_HASHES = "labelled"  # (sentences,) the sorted hashes of the sentences that corrections have learned
QUESTIONS = "questions"  # (aspects, keywords) token ids, padded with 0
SUBWORD_AFFINITY = "piece_affinity"  # (aspects, subwords); only with a pretrained encoder
SENTENCE_TABLE = "sentence_table"  # (vocabulary size, dimensions) int8 word vectors of the distilled sentence encoder
SENTENCE_SCALES = "sentence_scales"  # (vocabulary size,) the factor of each of those rows

# In the ARRAYS_FILE of an `ngram` model.
NGRAM_KEYS = "keys"
NGRAM_FREQUENCIES = "frequencies"

# In WEIGHTS_FILE: the tensors that are read without their network.
WORD_VECTORS = "word_vectors"
NGRAM_TABLE = "table.weight"
NGRAM_WEIGHTS = "weights"

# The outputs of GRAPH_FILE.
VECTORS_OUTPUT = "reviews"
LOGITS_OUTPUT = "logits"
RELEVANCE_OUTPUT = "relevance"
POLARITY_OUTPUT = "polarity"
MENTIONS_OUTPUT = "mentions"  # with an opinion head, this and the next replace relevance and polarity
CLAUSE_POLARITIES_OUTPUT = "clause_polarities"
ATTENTION_OUTPUTS = ("words", "sentences", "keywords_of_words", "keywords_of_sentences")
