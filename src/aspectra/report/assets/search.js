// Text search that ignores case, accents, apostrophes and the amount of whitespace.

// Folding a text equals folding each of its characters, which `findHits` relies on.
function foldText(text) {
  const withoutApostrophes = text.replace(/['‘’ʼ`´′]/g, "");
  return withoutApostrophes.normalize("NFKD").toLowerCase().replace(/[\u0300-\u036f]/g, "").replace(/[“”„]/g, '"').replace(/ς/g, "σ");
}

// Returns a pattern that matches `query` in folded text, or null if `query` is blank.
function buildSearchPattern(query) {
  const words = foldText(query).split(/\s+/).filter(Boolean);
  return words.length ? new RegExp(words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("\\s+"), "g") : null;
}

// Returns the {start, end} code point offsets of each match of `pattern` in `text`.
function findHits(text, pattern) {
  const foldedCharacters = Array.from(text, foldText);
  const offsets = foldedCharacters.flatMap((folded, offset) => Array(folded.length).fill(offset));
  return Array.from(foldedCharacters.join("").matchAll(pattern), ({ index, 0: hit }) => (
    { start: offsets[index], end: offsets[index + hit.length - 1] + 1 }
  ));
}
