// The dialog for the report's filters and comparison.
function buildValueSelect(column, values, properties) {
  const options = [...new Set([...(column?.values ?? []), ...values])];
  const select = buildSelect(options, undefined, properties);
  for (const option of select.options) if (values.includes(option.value)) option.selected = true;
  return select;
}

function buildComparisonFields(columns, compare) {
  const [savedName, savedValues] = (typeof compare === "object" && Object.entries(compare ?? {})[0]) || [];
  const options = [["", "None"], ...(project.columns.date ? [["last", "The last period against the one before"]] : []), ...columns.map(({ name }) => [`column:${name}`, `Two values of ${name}`])];
  const field = buildSelectField("compare", options, savedName ? `column:${savedName}` : compare);
  const [select, valueFields] = [field.lastChild, build("div.fields")];
  const getColumn = () => columns.find(({ name }) => `column:${name}` === select.value);
  select.onchange = () => {
    const column = getColumn();
    const values = column?.name === savedName ? savedValues : column?.values;
    replaceContent(valueFields, column && ["Compare", "With"].map((label, index) => buildField(label, buildValueSelect(column, [values[index]]))));
  };
  select.onchange();
  const getValue = () => (getColumn() ? { [getColumn().name]: [...valueFields.querySelectorAll("select")].map(({ value }) => value) } : select.value || null);
  return { element: [build("div.fields", {}, field), valueFields], getValue };
}

function buildFilterFields(columns, where) {
  const fieldsets = columns.map(({ name, values }) => {
    const checkedValues = Object.hasOwn(where, name) ? where[name] : [];
    const checkboxes = [...new Set([...checkedValues, ...values])].map((value) => buildCheckbox(value, { value, checked: checkedValues.includes(value) }));
    return build("details", { open: checkedValues.length > 0 }, build("summary", {}, name), build("div.values", {}, checkboxes));
  });
  const getValue = () => Object.fromEntries(
    columns.map(({ name }, index) => [name, [...fieldsets[index].querySelectorAll(":checked")].map(({ value }) => value)]).filter(([, values]) => values.length),
  );
  return { element: build("fieldset.filters", { hidden: !columns.length }, build("legend", {}, settings.labels.where), fieldsets), getValue };
}

function openReportOptions() {
  const options = project.report_options;
  const columns = project.summary.columns.filter(({ name, values }) => values.length > 1 && !project.columns.text.includes(name));
  const [comparison, filters] = [buildComparisonFields(columns, options.compare), buildFilterFields(columns, options.where)];
  const buildDateField = (name) => buildField(settings.labels[name], build("input", { type: "date", name, value: options[name] ?? "" }));
  const content = [
    build("p.intro", {}, "Every figure of the report is computed again for the reviews that you choose."),
    project.columns.date && build("div.fields", {}, buildDateField("since"), buildDateField("until"), buildSelectField("period", PERIOD_OPTIONS, options.period)),
    comparison.element,
    filters.element,
    build("div", {}, buildCheckbox(settings.labels.deduplicate, { name: "deduplicate", checked: options.deduplicate })),
    build("div", {}, buildCheckbox(settings.labels.retrain, { name: "retrain" })),
  ];
  openDialog("Filter and compare", content, "Update the report", (form) => {
    const fields = new FormData(form);
    return startJob(fields.has("retrain") ? "retrain" : "analyse", {
      ...Object.fromEntries(["since", "until", "period"].map((name) => [name, fields.get(name) || null])),
      where: filters.getValue(),
      compare: comparison.getValue(),
      deduplicate: fields.has("deduplicate"),
    });
  });
}
