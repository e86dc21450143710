// A page in a frame reports each chosen highlight to its parent, once a parent from the same server asks for that.
let acceptsCorrections = false;
const SENTENCE_END_PATTERN = /[.!?…]+["'”’)]*(?=\s)|[。！？\n]+/gu;

// Returns the [start, end] code point offsets of the whole sentences of `text` that the range overlaps.
function findSentenceRange(text, start, end) {
  const ends = Array.from(text.matchAll(SENTENCE_END_PATTERN), (match) => Array.from(text.slice(0, match.index + match[0].length)).length);
  return [ends.findLast((offset) => offset <= start) ?? 0, ends.find((offset) => offset >= end) ?? Infinity];
}

// Describes the highlight from `start` to `end` in a text column of `review`, and the sentence around it.
function describeHighlight(review, column, start, end) {
  const characters = Array.from(review.texts[column]);
  const listOpinions = (first, last) => {
    const spans = review.spans.filter((span) => span[0] === column && span[1] < last && span[2] > first);
    const opinions = spans.map((span) => ({ aspect: data.modelAspects[span[3]] ?? null, polarity: POLARITIES[span[4]] }));
    return [...new Map(opinions.map((opinion) => [JSON.stringify(opinion), opinion])).values()];
  };
  const sentenceRange = findSentenceRange(review.texts[column], start, end);
  return {
    type: "aspectra:highlight",
    row: review.row,
    highlight: characters.slice(start, end).join(""),
    highlightOpinions: listOpinions(start, end),
    text: characters.slice(...sentenceRange).join("").trim(),
    opinions: listOpinions(...sentenceRange),
  };
}

// Makes each highlight in `paragraph`, which shows a text column of `review`, a button.
function enableCorrections(paragraph, review, column) {
  let offset = 0;
  for (const node of paragraph.childNodes) {
    const [start, end] = [offset, (offset += Array.from(node.textContent).length)];
    if (node.nodeName !== "MARK") continue;
    Object.assign(node, { role: "button", tabIndex: 0, title: "Correct this highlight" });
    node.addEventListener("click", () => parent.postMessage(describeHighlight(review, column, start, end), location.origin));
    node.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      node.click();
    });
  }
}

// `location.origin` is that of the URL, also in a sandboxed frame.
addEventListener("message", (event) => {
  if (event.source !== parent || event.origin !== location.origin || event.data?.type !== "aspectra:enable-corrections") return;
  acceptsCorrections = true;
  showUrlState();
});
