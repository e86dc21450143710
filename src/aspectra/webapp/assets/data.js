// The Data screen: the project's files, the roles of their columns, and its name.
const isUnusable = (file) => Boolean(file.error) || file.merge_messages.some(({ level }) => level === "error");

function describeFileRows(file, index) {
  if (isUnusable(file)) return "Not used";
  const rowText = formatCount(file.row_count, "row") + (file.sheet && file.sheets.length > 1 ? ` in the sheet “${file.sheet}”` : "");
  if (index === 0) return rowText;
  const newCount = (file.row_count - file.skipped_count).toLocaleString("en");
  return `${rowText} · ${newCount} new · ${file.skipped_count.toLocaleString("en")} skipped as already here`;
}

function createFilesSection() {
  const [list, zone, status, openIds] = [build("ul.rows.files"), build("div"), buildStatus(), new Set()];
  const changeFiles = (method, path, createBody) => runAction(element, status, () => changeProject(method, path, createBody?.()), "Reading the reviews…");

  function buildFileRow(file, index) {
    const messages = [...(file.error ? [{ level: "error", text: file.error }] : []), ...file.merge_messages, ...file.messages];
    const remove = () => changeProject("DELETE", `files/${file.id}`);
    const removalText = `The reviews that only ${file.name} has leave the project, and the report when you update it.`;
    const onRemove = () => (project.result?.file_ids.includes(file.id) ? confirmDeletion("Remove this file?", removalText, "Remove file", remove) : runAction(element, status, remove));
    const details = build(
      "details", { open: openIds.has(file.id) || Boolean(file.error), ontoggle: () => openIds[details.open ? "add" : "delete"](file.id) },
      build("summary", { focusKey: `options ${file.id}` }, file.sheets.length ? "Choose the sheet" : "Encoding and separator"),
      buildReadOptions(file.options, file, (options) => changeFiles("PUT", `files/${file.id}`, () => options), file.id),
    );
    return build(
      "li", {}, build("div", {}, build("bdi.name", {}, file.name), build("small", {}, describeFileRows(file, index)), buildMessages(messages), details),
      buildQuietButton("Remove", onRemove, { ariaLabel: `Remove ${file.name}`, focusKey: `remove ${file.id}` }),
    );
  }

  const element = buildSection("Files", "", list, zone, status);
  const update = renderOnChange(() => [project.files, Boolean(project.result)], () => {
    replaceContent(list, project.files.map(buildFileRow));
    const label = project.result ? "Add the next export" : project.files.length ? "Add more files" : "Add a file";
    replaceContent(zone, buildDropZone(label, (files) => changeFiles("POST", "files", () => createUploadBody(files)), true));
  });
  return { element, update };
}

function buildColumnControls({ summary, columns }) {
  const names = summary.columns.map(({ name }) => name);
  // The columns with one of the detected `roles` or in `chosenNames`, and the others.
  const splitNames = (chosenNames, ...roles) => {
    const likelyNames = summary.columns.filter(({ name, role }) => chosenNames.includes(name) || roles.includes(role)).map(({ name }) => name);
    return [likelyNames, names.filter((name) => !likelyNames.includes(name))];
  };
  const [segmentNames, otherSegmentNames] = splitNames(columns.by, "group");
  const [ratingNames, otherRatingNames] = splitNames(columns.aspects, "rating");
  const buildOtherCheckboxes = (name, otherNames) => Object.assign(buildColumnCheckboxes(name, otherNames, []), { id: `other-${name}` });
  const buildTextField = (name, value, placeholder) => buildField(settings.labels[name], build("input", { name, value, placeholder }));
  return [
    buildTextColumnList(names, columns.text),
    build(
      "div.fields", {}, buildStarsAndDateFields(names, columns),
      buildField("Recognize repeated reviews by", buildSelect([["", "The whole row"], ...names], columns.id ?? "", { name: "id" })),
    ),
    buildColumnCheckboxes("by", segmentNames, columns.by),
    buildColumnCheckboxes("aspects", ratingNames, columns.aspects),
    build(
      "details", { open: Boolean(columns.scale || columns.missing.length) }, build("summary", {}, "More columns, and how ratings are read"),
      buildOtherCheckboxes("by", otherSegmentNames), buildOtherCheckboxes("aspects", otherRatingNames),
      build("div.fields.read-options", {}, buildTextField("missing", columns.missing.join(", "), "Such as 0 or -1"), buildTextField("scale", columns.scale ?? "", "Automatic, or such as 1:5")),
    ),
  ];
}

function readColumns(form) {
  const fields = new FormData(form);
  return {
    text: form.querySelector("#text").value,
    ...Object.fromEntries(["overall", "date", "date_order", "scale", "id"].map((name) => [name, fields.get(name) || null])),
    by: fields.getAll("by"),
    aspects: fields.getAll("aspects"),
    missing: fields.get("missing").split(/[,;\s]+/).filter(Boolean),
  };
}

function createColumnsSection() {
  // A control called "id" hides the form's own property of that name, so the form has none.
  const [form, preview, status, intro] = [build("form"), build("div"), buildStatus(), build("p.intro")];
  const element = buildSection("Columns", "", intro, form);
  let renderedColumns;
  let isEdited = false;
  const showPreview = () => preview.replaceChildren(buildPreview(project.summary.columns, readColumns(form)));
  form.addEventListener("change", () => {
    isEdited = true;
    showPreview();
  });
  addSubmitHandler(form, status, async () => {
    const state = await changeProject("PUT", "columns", { columns: readColumns(form), revision: project.revision });
    const unusableFile = state.files.find(isUnusable);
    if (unusableFile) throw new Error(`The columns are saved, but ${unusableFile.name} cannot be used. Correct or remove it above.`);
    if (state.result) return showStatus(status, "Saved.");
    if (!state.aspects.length && !isActive(state.job)) await changeProject("POST", "job", { kind: "propose" }, state.id);
    if (form.isConnected) location.hash = getScreenUrl("aspects");
  }, "Checking the columns…");

  const update = renderOnChange(() => [project.summary?.version, project.columns], () => {
    element.hidden = !project.summary;
    if (element.hidden) return;
    const isOwnSave = form.ariaBusy === "true";
    // Unsaved choices outlast the addition of a file, but not a change of the saved columns.
    const isKept = isEdited && !isOwnSave && isEqual(renderedColumns, project.columns);
    if (isEdited && !isOwnSave && !isKept) showStatus(status, "The columns were changed by a new file or in another tab, and are shown as they are now.", true);
    const controls = buildColumnControls({ ...project, columns: isKept ? readColumns(form) : project.columns });
    [renderedColumns, isEdited] = [project.columns, isKept];
    intro.textContent = `${formatCount(project.summary.row_count, "review")}. Check what each column is used for, and change what is wrong.`;
    const button = build("button.primary", { focusKey: "save" }, project.result ? "Save the columns" : "Continue to the aspects");
    replaceContent(form, preview, controls, buildMessages(project.summary.messages), build("div.actions", {}, button), status);
    showPreview();
  });
  return { element, update };
}

function createDataScreen() {
  const sections = [createFilesSection(), createColumnsSection()];
  const [input, status] = [build("input", { name: "name", value: project.name, required: true, maxLength: 200, dir: "auto" }), buildStatus()];
  const form = build(
    "form.fields", {}, buildField("Name, and the title of the report", input, "label.wide"), build("button", {}, "Rename"),
    buildButton("Delete project", () => confirmProjectDeletion(project), { className: "negative" }),
  );
  addSubmitHandler(form, status, () => changeProject("PUT", "name", { name: input.value }));
  return {
    element: build("div", {}, sections.map(({ element }) => element), buildSection("Project", "", form, status)),
    update: () => sections.forEach((section) => section.update()),
  };
}
