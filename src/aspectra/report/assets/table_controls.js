// The controls that choose a file, and say how to read it. Shared by the pages of `serve` and `app`.
// `settings` holds the controls' labels, and the limit on a request's size.
const ENCODINGS = [
  ["utf-8", "UTF-8"], ["utf-16", "UTF-16"], ["cp1252", "Western European (Windows-1252)"],
  ["cp1250", "Central European (Windows-1250)"], ["cp1251", "Cyrillic (Windows-1251)"], ["cp1253", "Greek (Windows-1253)"],
  ["cp1254", "Turkish (Windows-1254)"], ["cp1255", "Hebrew (Windows-1255)"], ["cp1256", "Arabic (Windows-1256)"],
  ["cp874", "Thai (Windows-874)"], ["gb18030", "Simplified Chinese (GB18030)"], ["big5", "Traditional Chinese (Big5)"],
  ["cp932", "Japanese (Shift JIS)"], ["cp949", "Korean (Windows-949)"], ["mac_roman", "Western European (Mac)"],
];
const SEPARATORS = [[",", "Comma"], [";", "Semicolon"], ["tab", "Tab"], ["|", "Vertical bar"]];
const AUTOMATIC_OPTION = ["", "Automatic"];
const PERIOD_OPTIONS = [AUTOMATIC_OPTION, ...["Day", "Week", "Month", "Quarter", "Year"].map((unit) => [unit.toLowerCase(), unit])];

// Returns a labelled select for the parameter `name`.
const buildSelectField = (name, options, value, properties = {}) =>
  buildField(settings.labels[name], buildSelect(options, value ?? "", { name, ...properties }));

// Returns an area that takes files by dialog or by drop, and passes them to `onFiles`. The same file can be chosen twice.
function buildDropZone(label, onFiles, multiple = false) {
  const input = build("input", { type: "file", name: "file", multiple, title: "", focusKey: "files" });
  input.addEventListener("change", (event) => {
    event.stopPropagation();
    const files = [...input.files];
    input.value = ""; // otherwise a corrected file with the same path fires no event
    if (files.length) onFiles(files);
  });
  const hint = `CSV, TSV, Excel, Parquet, JSON or zip, up to ${settings.maxMb}\u00a0MB`;
  const zone = build("label.drop-zone", {}, build("b", {}, label), build("small", {}, hint), input);
  for (const type of ["dragenter", "dragleave", "drop"]) zone.addEventListener(type, () => zone.classList.toggle("active", type === "dragenter"));
  return zone;
}

function checkUploadSize(files) {
  if (files.reduce((total, file) => total + file.size, 0) > settings.maxMb * 1e6) {
    throw new Error(`This server takes ${settings.maxMb} MB. Split the table into smaller files.`);
  }
}

// Returns the controls for a file's sheet, encoding and separator. `onChange` gets their new values.
function buildReadOptions(options, { sheets = [], sheet }, onChange, focusPrefix = "") {
  const getProperties = (name) => ({ name, focusKey: focusPrefix + name });
  const sheetOptions = [sheet && !options.sheet ? ["", `Automatic: ${sheet}`] : AUTOMATIC_OPTION, ...sheets];
  const fields = sheets.length ? [buildSelectField("sheet", sheetOptions, options.sheet, getProperties("sheet"))] : [
    buildSelectField("encoding", [AUTOMATIC_OPTION, ...ENCODINGS], options.encoding, getProperties("encoding")),
    buildSelectField("separator", [AUTOMATIC_OPTION, ...SEPARATORS], options.separator, getProperties("separator")),
    // The array of a JSON document, or the sheet of the workbooks in an archive.
    buildField(settings.labels.sheet, build("input", { ...getProperties("sheet"), value: options.sheet ?? "", placeholder: "Automatic" })),
  ];
  const container = build("div.fields.read-options", {}, fields);
  container.addEventListener("change", (event) => {
    event.stopPropagation();
    onChange(Object.fromEntries([...container.querySelectorAll("[name]")].map(({ name, value }) => [name, value || null])));
  });
  return container;
}

// Returns an ordered list of text columns, chosen from `names`. Its `value` is that list, and it fires "change".
// `describeColumn` takes an index and the list's length, and returns a remark on that entry.
function buildTextColumnList(names, initialNames, describeColumn = () => "") {
  const content = build("div.text-columns");
  const fieldset = build("fieldset", { id: "text", value: [...initialNames] }, build("legend", {}, settings.labels.text), content);
  const setValue = (value) => {
    fieldset.value = value;
    render();
    fieldset.dispatchEvent(new Event("change", { bubbles: true }));
  };
  const buildEntry = (name, index, { length }) => {
    const otherNames = fieldset.value.filter((other) => other !== name);
    const moveUp = () => setValue(otherNames.toSpliced(index - 1, 0, name));
    return build(
      "li", {}, build("bdi", {}, name), build("span.muted", {}, describeColumn(index, length)),
      index > 0 && buildButton("↑", moveUp, { ariaLabel: `Move ${name} earlier`, title: "Move earlier", focusKey: `move ${name}` }),
      buildButton("×", () => setValue(otherNames), { ariaLabel: `Remove ${name}`, title: "Remove" }),
    );
  };
  function render() {
    const unusedNames = names.filter((name) => !fieldset.value.includes(name));
    const select = buildSelect([["", "Add a column…"], ...unusedNames], "", { ariaLabel: "Add a text column", focusKey: "add" });
    select.addEventListener("change", () => setValue([...fieldset.value, select.value]));
    replaceContent(content, build("ol", {}, fieldset.value.map(buildEntry)), unusedNames.length > 0 && select);
  }
  render();
  return fieldset;
}

function buildColumnCheckboxes(name, names, checkedNames) {
  const checkboxes = names.map((value) => buildCheckbox(value, { name, value, checked: checkedNames.includes(value) }));
  return build("fieldset", { id: name, hidden: !names.length }, build("legend", {}, settings.labels[name]), checkboxes);
}

// Returns the selects for the stars, the date and its order. An empty value means none.
function buildStarsAndDateFields(names, { overall, date, date_order }) {
  return [
    buildSelectField("overall", [["", "No stars"], ...names], overall),
    buildSelectField("date", [["", "No date"], ...names], date),
    buildSelectField("date_order", [AUTOMATIC_OPTION, ...Object.entries(settings.dateOrders)], date_order),
  ];
}

// Returns a table of the first `cells` of `columns`, with the role that each has in `choices`. Used ones come first.
function buildPreview(columns, { text, overall, date, by, aspects = [], id }) {
  const roles = new Map([
    ...text.map((name, index) => [name, text.length > 1 ? `Text ${index + 1}` : "Text"]), [overall, "Stars"], [date, "Date"],
    ...by.map((name) => [name, "Segment"]), ...aspects.map((name) => [name, "Rating"]), [id, "Id"],
  ]);
  const usedColumns = [...roles.keys()].flatMap((name) => columns.filter((column) => column.name === name));
  const sortedColumns = [...new Set([...usedColumns, ...columns])];
  const getClass = ({ name }) => (text.includes(name) ? "text" : roles.has(name) ? "used" : "dimmed");
  const buildHeading = (column) =>
    build("th", { scope: "col" }, build(`span.badge.${getClass(column)}`, {}, roles.get(column.name) ?? "Not used"), build("bdi", {}, column.name));
  const buildRow = (_, index) => build("tr", {}, sortedColumns.map((column) => build(`td.${getClass(column)}`, {}, build("div", { dir: "auto" }, column.cells[index]))));
  const table = build("table", {}, build("thead", {}, build("tr", {}, sortedColumns.map(buildHeading))), build("tbody", {}, columns[0].cells.map(buildRow)));
  return build("div.preview", { tabIndex: 0, role: "region", ariaLabel: "The first rows" }, table);
}
