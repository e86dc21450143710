// Selecting reviews by the filters in the URL. facets.py builds the index, and writes the links that use it.
const POLARITIES = ["negative", "neutral", "positive"];
const facets = new Map(data.facets.map((facet) => [facet.key, facet]));

// Gives each facet `rows`: for each option, the indices of its reviews.
async function loadIndex() {
  const bytes = Uint8Array.from(atob(data.index), (character) => character.charCodeAt(0));
  const rowGaps = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
  data.facets.forEach((facet, facetIndex) => {
    facet.rows = rowGaps[facetIndex].map((gaps) => {
      let row = 0;
      return Uint32Array.from(gaps, (gap) => (row += gap));
    });
  });
}

// Returns each review's option index, or -1, in a facet that has at most one option for a review.
function getOptionColumn(facet) {
  if (!facet.column) {
    facet.column = new Int32Array(data.total).fill(-1);
    facet.rows.forEach((rows, optionIndex) => rows.forEach((row) => (facet.column[row] = optionIndex)));
  }
  return facet.column;
}

// Returns the [first, last] option indices in `value`, which is an option, "any", or ranges such as "1..2,5".
function parseOptionRanges(facet, value) {
  const findIndex = (optionValue) => facet.options.findIndex(([candidate]) => candidate === optionValue);
  if (findIndex(value) >= 0) return [[findIndex(value), findIndex(value)]];
  if (value === "any") return [[0, facet.options.length - 1]];
  const ranges = value.split(",").map((range) => range.split("..").map(findIndex));
  return ranges.flat().includes(-1) ? [] : ranges.map((indices) => [indices[0], indices.at(-1)]);
}

function describeFilter(facet, value) {
  const ranges = parseOptionRanges(facet, value);
  if (!ranges.length) return `${value} (not in this report)`;
  if (value === "any" && ranges[0][0] !== ranges[0][1]) return "any";
  return ranges.map((range) => [...new Set(range)].map((index) => facet.options[index][1]).join(" to ")).join(", ");
}

// Returns the option indices that `filters` allow in the facet `key`; all of them if it has no filter.
function getSelectedOptions(filters, key) {
  const ranges = parseOptionRanges(facets.get(key), filters.get(key) || "any");
  return ranges.flatMap(([first, last]) => Array.from({ length: last - first + 1 }, (_, offset) => first + offset));
}

// Returns the indices of all reviews that match `filters`, whether or not the page holds their text.
function selectRows(filters) {
  const conditions = []; // each is the row lists of which a review must be in at least one
  for (const { key, rows } of data.facets) {
    if (filters.get(key) && rows.length) conditions.push(getSelectedOptions(filters, key).map((index) => rows[index]));
  }
  // An aspect and a polarity must hold for the same opinion.
  if (filters.get("aspect") || filters.get("polarity")) {
    const polarities = getSelectedOptions(filters, "polarity");
    const opinionRows = facets.get("opinion").rows;
    conditions.push(
      getSelectedOptions(filters, "aspect").flatMap((aspect) => polarities.map((polarity) => opinionRows[aspect * POLARITIES.length + polarity])),
    );
  }
  const matchCounts = new Uint16Array(data.total);
  conditions.forEach((rowLists, index) => {
    for (const rows of rowLists) for (const row of rows) if (matchCounts[row] === index) matchCounts[row]++;
  });
  return Array.from(matchCounts.keys()).filter((row) => matchCounts[row] === conditions.length);
}
