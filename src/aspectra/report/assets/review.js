// Rendering a review. Its text is inserted only as text nodes, never as markup.
const POLARITY_SIGNS = { negative: "−", neutral: "○", positive: "+" };

function createElement(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), className ? { className } : {});
  element.append(...children);
  return element;
}

// Returns a paragraph with its {start, end, aspect, polarity} spans marked and labelled, and its {start, end} search
// hits emphasized. Ranges may overlap; offsets are code points.
function highlightSpans(text, spans, hits = []) {
  const characters = Array.from(text);
  const getBoundaries = (first, last, ranges) => {
    const offsets = ranges.flatMap(({ start, end }) => [start, end]).filter((offset) => first < offset && offset < last);
    return [...new Set([first, last, ...offsets])].sort((a, b) => a - b);
  };
  // Splits the text from `first` to `last` at the edges of `ranges`, and renders each part with the ranges that cover it.
  const mapParts = (first, last, ranges, renderPart) =>
    getBoundaries(first, last, ranges).flatMap((start, index, boundaries) => {
      const end = boundaries[index + 1];
      return end === undefined ? [] : renderPart(start, end, ranges.filter((range) => range.start < end && range.end > start));
    });
  const renderText = (first, last) =>
    mapParts(first, last, hits, (start, end, coveringHits) => {
      const substring = characters.slice(start, end).join("");
      return coveringHits.length ? createElement("b", "hit", substring) : substring;
    });
  const nodes = mapParts(0, characters.length, spans, (start, end, coveringSpans) => {
    if (!coveringSpans.length) return renderText(start, end);
    const polarities = new Set(coveringSpans.map((span) => span.polarity).filter((polarity) => polarity !== "neutral"));
    const mark = createElement("mark", polarities.size === 1 ? [...polarities][0] : "neutral", ...renderText(start, end));
    const labels = coveringSpans.filter((span) => span.end === end).map((span) => `${POLARITY_SIGNS[span.polarity]}\u00a0${span.aspect}`);
    if (labels.length) mark.dataset.label = [...new Set(labels)].join(" · "); // shown by CSS, so it is not copied with the text
    return mark;
  });
  return Object.assign(createElement("p", "", ...nodes), { dir: "auto" });
}
