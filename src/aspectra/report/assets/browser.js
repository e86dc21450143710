// The review browser: a dialog whose whole state is in the URL, as #reviews?NAME=VALUE&...
const PAGE_SIZE = 20;
const SEARCH_DEBOUNCE_MS = 200;
const dialog = document.getElementById("browser");
const filterForm = document.getElementById("filters");
const reviewList = document.getElementById("list");
const reviewsByRow = new Map(data.reviews.map(([row, texts, spans, themeSpans]) => [row, { row, texts, spans, themeSpans }]));
const ratingFacets = data.facets.filter((facet) => facet.max !== null);
let matchingReviews = [];
let searchTimer;

const parseFilters = () => (/^#reviews(\?|$)/.test(location.hash) ? new URLSearchParams(location.hash.slice("#reviews".length)) : null);

// Returns the URL of the current filters with `name` set to `value`, or removed if that is empty.
function buildFilterUrl(name, value) {
  const filters = parseFilters() ?? new URLSearchParams();
  value ? filters.set(name, value) : filters.delete(name);
  return `#reviews${String(filters) ? "?" : ""}${filters}`;
}

// Returns a function that gives a review's sort key. `order` is "typical", "longest", "row", or a facet's key, with a
// leading "-" for descending. Reviews without a value in that facet come last.
function getSortKeyFunction(order, filters) {
  if (order === "longest") return (review) => -review.texts.join("").length;
  if (order === "typical") {
    const themeIndices = getSelectedOptions(filters, "theme");
    return (review) => -Math.max(...review.themeSpans.filter((span) => themeIndices.includes(span[3])).map((span) => span[4]));
  }
  const facet = facets.get(order.replace(/^-/, ""));
  if (!facet) return (review) => review.row;
  const column = getOptionColumn(facet);
  const sign = order.startsWith("-") ? -1 : 1;
  return ({ row }) => (column[row] < 0 || facet.options[column[row]][0] === "none" ? facet.options.length : sign * column[row]);
}

function showFilters(filters) {
  const sortOptions = [...filterForm.elements.sort.options];
  sortOptions[0].hidden = sortOptions[0].disabled = !filters.get("theme"); // the order "typical"
  const availableOrders = sortOptions.filter((option) => !option.disabled).map((option) => option.value);
  filterForm.elements.sort.value = availableOrders.includes(filters.get("sort")) ? filters.get("sort") : availableOrders[0];
  for (const option of filterForm.querySelectorAll("option.custom")) option.remove();
  for (const field of filterForm.querySelectorAll("[name]:not([name=sort])")) {
    const value = filters.get(field.name) ?? "";
    if (facets.has(field.name) && ![...field.options].some((option) => option.value === value)) {
      field.append(Object.assign(new Option(describeFilter(facets.get(field.name), value), value), { className: "custom" }));
    }
    if (field.value !== value && !(field.name === "search" && searchTimer)) field.value = value;
  }
  const chips = data.facets.filter(({ key }) => filters.get(key)).map((facet) => {
    const description = describeFilter(facet, filters.get(facet.key));
    const chip = createElement("a", "chip", createElement("span", "muted", `${facet.label} `), description);
    return Object.assign(chip, { href: buildFilterUrl(facet.key, ""), ariaLabel: `Remove the filter ${facet.label}: ${description}` });
  });
  document.getElementById("chips").replaceChildren(...chips);
  document.getElementById("clear").hidden = !chips.length && !filters.get("search");
  const chart = data.series[`theme ${filters.get("theme")}`];
  const figure = document.getElementById("theme-chart");
  figure.hidden = !chart?.points.length;
  if (!figure.hidden) drawChart(figure.querySelector(".chart"), chart);
}

function showMatches(filters) {
  const rows = selectRows(filters);
  const pattern = buildSearchPattern(filters.get("search") ?? "");
  const availableReviews = rows.map((row) => reviewsByRow.get(row)).filter(Boolean);
  matchingReviews = availableReviews.filter(
    (review) => !pattern || (review.foldedTexts ??= review.texts.map(foldText)).some((text) => text.search(pattern) >= 0),
  );
  const getSortKey = getSortKeyFunction(filterForm.elements.sort.value, filters);
  for (const review of matchingReviews) review.sortKey = getSortKey(review);
  matchingReviews.sort((a, b) => a.sortKey - b.sortKey);
  const [totalLabel, availableLabel] = [rows, availableReviews].map(({ length }) => formatCount(length));
  document.getElementById("matches").textContent = formatCount((pattern ? matchingReviews : rows).length, "review");
  const sampleNote = pattern
    ? `Found in a sample: this page holds the text of ${availableLabel} of the ${totalLabel} reviews to search.`
    : `This list is a sample: this page holds the text of ${availableLabel} of them.`;
  document.getElementById("sample").textContent = availableReviews.length < rows.length ? sampleNote : "";
  reviewList.replaceChildren();
  showNextPage();
}

function showNextPage() {
  const filters = parseFilters();
  const start = reviewList.children.length;
  const articles = matchingReviews.slice(start, start + PAGE_SIZE).map((review) => renderReview(review, filters));
  reviewList.append(...articles);
  document.getElementById("more").hidden = reviewList.children.length >= matchingReviews.length;
  return articles;
}

// Returns the spans that put `review` in the list or, if no filter is about opinions, all its complaints and praise.
function selectSpans(review, filters) {
  const toSpan = ([column, start, end], aspect, polarity) => ({ column, start, end, aspect, polarity });
  if (filters.get("theme") && facets.has("theme")) {
    const themeIndices = getSelectedOptions(filters, "theme");
    return review.themeSpans.filter((span) => themeIndices.includes(span[3])).map((span) => toSpan(span, ...data.themeLabels[span[3]]));
  }
  const [aspects, polarities] = ["aspect", "polarity"].map((key) => getSelectedOptions(filters, key));
  const includesNeutral = filters.get("aspect") || filters.get("polarity");
  return review.spans
    .filter(([, , , aspect, polarity]) => aspects.includes(aspect) && polarities.includes(polarity))
    .map((span) => toSpan(span, facets.get("aspect").options[span[3]][1], POLARITIES[span[4]]))
    .filter((span) => includesNeutral || span.polarity !== "neutral");
}

function renderReview(review, filters) {
  const getLabel = (facet) => facet.options[getOptionColumn(facet)[review.row]]?.[1];
  const spans = selectSpans(review, filters);
  const pattern = buildSearchPattern(filters.get("search") ?? "");
  const paragraphs = review.texts.flatMap((text, column) => {
    if (!text.trim()) return [];
    const paragraph = highlightSpans(text, spans.filter((span) => span.column === column), pattern ? findHits(text, pattern) : []);
    if (data.columns.length > 1) paragraph.dataset.column = data.columns[column];
    if (acceptsCorrections) enableCorrections(paragraph, review, column);
    return [paragraph];
  });
  const ratings = ratingFacets.filter(getLabel).map((facet) => (
    facet.key === data.starsKey
      ? createElement("b", "stars", `★ ${getLabel(facet)} of ${facet.max}`)
      : createElement("span", "rating", `${facet.label} `, createElement("b", "", `${getLabel(facet)}/${facet.max}`))
  ));
  const stars = ratings.filter((element) => element.matches(".stars"));
  const segments = data.facets.filter(({ key }) => key.startsWith("segment.")).map((facet) => `${facet.label}: ${getLabel(facet)}`);
  const context = facets.has("period") ? [getLabel(facets.get("period")), ...segments] : segments;
  const article = createElement(
    "article", "",
    createElement("div", "meta", ...stars, createElement("span", "", context.join(" · "))),
    ...(paragraphs.length ? paragraphs : [createElement("p", "muted", "No text")]),
    createElement("div", "meta", ...ratings.slice(stars.length)),
  );
  return Object.assign(article, { tabIndex: -1 });
}

async function showUrlState() {
  await indexLoaded;
  const filters = parseFilters();
  if (!filters) return dialog.close();
  showFilters(filters);
  showMatches(filters);
  const wasOpen = dialog.open;
  if (!wasOpen) dialog.showModal();
  // A sandboxed frame ignores `autofocus`. The focused element is gone if it was a filter's chip.
  if (!wasOpen || !dialog.contains(document.activeElement)) document.getElementById("matches").focus();
  if (!filterForm.contains(document.activeElement)) dialog.scrollTop = 0;
  dialog.dataset.url = location.hash;
}

for (const select of filterForm.querySelectorAll("select:not([name=sort])")) {
  const { options, max } = facets.get(select.name);
  select.append(new Option("All", ""), ...(max === null ? [] : [new Option("Any rating", "any")]));
  for (const [value, label] of options) select.append(new Option(label, value));
}
filterForm.addEventListener("input", ({ target: field }) => {
  if (field.name !== "search") return location.assign(buildFilterUrl(field.name, field.value));
  clearTimeout(searchTimer);
  searchTimer = setTimeout(() => {
    searchTimer = undefined;
    // A search is one history entry, however many keys it takes.
    const filters = parseFilters();
    if (filters) location[filters.get("search") ? "replace" : "assign"](buildFilterUrl("search", field.value));
  }, SEARCH_DEBOUNCE_MS);
});
filterForm.addEventListener("submit", (event) => event.preventDefault());
document.getElementById("more").addEventListener("click", () => showNextPage()[0].focus());
document.getElementById("close").addEventListener("click", () => dialog.close());
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close()); // the backdrop
// No element has the id "report", so the page keeps its scroll position.
dialog.addEventListener("close", () => !dialog.open && parseFilters() && location.assign("#report"));
addEventListener("hashchange", showUrlState);
const indexLoaded = loadIndex();
showUrlState();
