// The charts over time, as SVG. A chart is a slider over its periods, for the pointer, touch and the keyboard alike.
const MIN_SCALE_FRACTION = 1 / 3; // of a rating scale that a chart shows, so that noise is not magnified
const MAX_TICK_INTERVALS = 3;
const MIN_PEAK_RATIO = 1.5; // to the next highest bar, for a peak to get a label
const MIN_BAR_HEIGHT = 1.5; // in percent, so that a share of zero differs from a period that is hidden
const BAR_FRACTION = 0.76; // of a period's width
const periods = data.periods.map(([day, start, label]) => ({ day, start, label }));
const periodDays = periods.slice(1).reduce((days, { day }, index) => Math.min(days, day - periods[index].day), 366);
let activeChart = null;

const formatCount = (count, noun) => count.toLocaleString("en") + (noun ? ` ${noun}${count === 1 ? "" : "s"}` : "");
const formatPercent = (share) => `${(100 * share).toFixed(share && share < 0.0995 ? 1 : 0)}%`;

function createSvgElement(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

// Returns the limits of the y axis and its round tick values. A share's axis starts at zero.
function buildAxis(points, scale) {
  const values = points.map((point) => point.value);
  const medianHigh = points.map((point) => point.high).sort((a, b) => a - b)[points.length >> 1];
  let [min, max] = [0, Math.min(Math.max(1.2 * Math.max(...values), medianHigh), 1)];
  if (scale) {
    const span = scale[1] - scale[0];
    const margin = Math.max(span / 20, (span * MIN_SCALE_FRACTION - Math.max(...values) + Math.min(...values)) / 2);
    [min, max] = [Math.max(Math.min(...values) - margin, scale[0]), Math.min(Math.max(...values) + margin, scale[1])];
  }
  const magnitude = 10 ** Math.floor(Math.log10((max - min) / MAX_TICK_INTERVALS));
  const step = [1, 2, 5, 10].map((factor) => factor * magnitude).find((size) => (max - min) / size <= MAX_TICK_INTERVALS + 1);
  const ticks = [];
  for (let index = Math.ceil(min / step); index * step <= max + 1e-9; index++) ticks.push(index * step);
  return { min, max, ticks };
}

// Returns the SVG paths of a series as [class, path data], in a box of 100 by 100.
function buildPaths(points, series, getY, width) {
  const joinPaths = (rows, buildPath) => rows.map(buildPath).join("");
  if (!series.scale) {
    const buildBar = ({ x, value }) => `M${x - (width * BAR_FRACTION) / 2} 100V${Math.min(getY(value), 100 - MIN_BAR_HEIGHT)}h${width * BAR_FRACTION}V100z`;
    return [
      ...["usual", "up", "down"].map((state) => [`bar ${state}`, joinPaths(points.filter((point) => point.state === state), buildBar)]),
      ["whisker", joinPaths(points.filter((point) => point.count), ({ x, low, high }) => `M${x} ${getY(low)}V${getY(high)}`)],
    ];
  }
  // The line is interrupted at a period without a point.
  const runs = [];
  points.forEach((point, index) => (index && point.x - points[index - 1].x < 1.5 * width ? runs.at(-1).push(point) : runs.push([point])));
  const trace = (run, field) => run.map((point) => `${point.x} ${getY(point[field])}`).join("L");
  const buildMarkers = (state) => joinPaths(points.filter((point) => point.state === state), ({ x }) => `M${x - width / 2} 0V100`);
  return [
    ["band", joinPaths(runs, (run) => `M${trace(run, "low")}L${trace([...run].reverse(), "high")}z`)],
    ["line", joinPaths(runs, (run) => `M${trace(run, "value")}`)],
    ["dots", joinPaths(runs.filter((run) => run.length === 1), (run) => `M${trace(run, "value")}h0`)],
    ...["up", "down"].map((state) => [`marker ${state}`, buildMarkers(state)]),
  ];
}

// Returns the plot of `series`, with its points and its y axis.
function createPlot(series) {
  const [firstDay, lastDay] = data.periodRange.map((index) => periods[index].day);
  const width = (100 * periodDays) / (lastDay - firstDay + periodDays);
  const points = series.points.map(([index, value, low, high, count, total]) => {
    const state = series.events.find(([first, last]) => first <= index && index <= last)?.[2] ?? "usual";
    return { ...periods[index], value, low, high, count, total, state, x: width * ((periods[index].day - firstDay) / periodDays + 0.5) };
  });
  const axis = buildAxis(points, series.scale);
  const getY = (value) => Math.min(Math.max((100 * (axis.max - value)) / (axis.max - axis.min), 0), 100);
  const svg = createSvgElement("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true });
  const paths = [["gridline", axis.ticks.map((tick) => `M0 ${getY(tick)}H100`).join("")], ...buildPaths(points, series, getY, width)];
  svg.append(...paths.filter(([, d]) => d).map(([className, d]) => createSvgElement("path", { class: className, d })));
  return { svg, points, axis, getY, width };
}

function deactivateChart() {
  activeChart?.classList.remove("active");
  activeChart = null;
}

function drawChart(container, series) {
  const { svg, points, axis, getY, width } = createPlot(series);
  const formatValue = series.scale ? (value) => value.toFixed(2) : formatPercent;
  const tickLabels = axis.ticks.map((tick) => {
    const label = createElement("span", "tick", series.scale ? +tick.toFixed(2) : `${+(100 * tick).toFixed(2)}%`);
    return Object.assign(label, { style: `top: ${getY(tick)}%` });
  });
  const cursor = createElement("i", "cursor");
  const slider = Object.assign(createElement("div", "plot", cursor, svg, ...tickLabels), { tabIndex: 0 });
  Object.assign(slider, { role: "slider", ariaLabel: series.label, ariaValueMin: 1, ariaValueMax: points.length });
  const readout = createElement("div", "readout");
  const axisLabels = [...new Set(data.periodRange)].map((index) => createElement("span", "", periods[index].label.replace("Week of ", "")));
  const [peak, runnerUp] = [...points].sort((a, b) => b.value - a.value);
  if (!series.scale && peak.state === "up" && peak.value > MIN_PEAK_RATIO * runnerUp?.value) {
    const label = createElement("span", `peak ${peak.x > 50 ? "left" : ""}`, `${formatValue(peak.value)}, ${peak.label.replace("Week", "week")}`);
    slider.append(Object.assign(label, { style: `top: ${getY(peak.value)}%; left: ${peak.x + (peak.x > 50 ? -width : width) / 2}%` }));
  }
  container.replaceChildren(slider, createElement("div", "axis", ...axisLabels), readout);

  let selectedIndex;
  const selectPoint = (index) => {
    selectedIndex = Math.min(Math.max(index, 0), points.length - 1);
    const { x, start, label, value, low, high, count, total } = points[selectedIndex];
    const figure = `${label}: ${formatValue(value)} (${formatValue(low)} to ${formatValue(high)})`;
    const countLabel = series.scale ? formatCount(count, "review") : `${formatCount(count)} of ${formatCount(total, "review")}`;
    const link = series.url && Object.assign(createElement("a", "", countLabel), { href: `${series.url}&period=${start}`, tabIndex: -1 });
    readout.replaceChildren(createElement("span", "", figure), link || createElement("span", "", countLabel));
    cursor.style = `left: ${x - width / 2}%; width: ${width}%`;
    Object.assign(slider, { ariaValueNow: selectedIndex + 1, ariaValueText: `${figure}, ${countLabel}` });
  };
  const activatePoint = (index) => {
    deactivateChart();
    (activeChart = container).classList.add("active");
    selectPoint(index);
  };
  const activateNearestPoint = ({ clientX }) => {
    const box = svg.getBoundingClientRect();
    const distances = points.map(({ x }) => Math.abs(x - (100 * (clientX - box.left)) / box.width));
    activatePoint(distances.indexOf(Math.min(...distances)));
  };
  const openReviews = () => readout.querySelector("a")?.click();

  selectPoint(points.length - 1);
  let pointerType;
  slider.addEventListener("pointermove", activateNearestPoint);
  slider.addEventListener("pointerdown", (event) => {
    pointerType = event.pointerType;
    activateNearestPoint(event);
  });
  // A finger is too coarse to hit one period, so a tap only selects it, and the readout's link opens it.
  slider.addEventListener("click", () => pointerType !== "touch" && openReviews());
  container.onpointerleave = (event) => event.pointerType !== "touch" && deactivateChart();
  slider.addEventListener("focus", () => activatePoint(selectedIndex));
  slider.addEventListener("keydown", (event) => {
    const [previous, next] = [selectedIndex - 1, selectedIndex + 1];
    const index = { ArrowLeft: previous, ArrowDown: previous, ArrowRight: next, ArrowUp: next, Home: 0, End: Infinity }[event.key];
    if (event.key === "Tab") deactivateChart();
    if (event.altKey || event.metaKey || (index === undefined && event.key !== "Enter")) return;
    event.preventDefault();
    index === undefined ? openReviews() : activatePoint(index);
  });
}

for (const container of document.querySelectorAll("[data-chart]")) drawChart(container, data.series[container.dataset.chart]);
for (const container of document.querySelectorAll("[data-sparkline]")) container.append(createPlot(data.series[container.dataset.sparkline]).svg);
