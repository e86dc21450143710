// The server's page, which rates one pasted review or an uploaded file.
const [unlockForm, reviewForm, uploadForm] = ["unlock", "review", "upload"].map(getById);
let manifest;
let upload; // the chosen {file, readOptions}
let formVersion = 0; // increases with each change of the file or an option, so that a late response is discarded

// Sends a POST if there is a `body`, else a GET.
function callServer(path, body) {
  const headers = { "Aspectra-Client": "page" }; // messages then name this page's controls
  if (unlockForm) headers.Authorization = `Bearer ${unlockForm.elements.token.value.trim()}`;
  return sendRequest(path, { method: body ? "POST" : "GET", headers, body });
}

async function initializePage() {
  manifest = await (await callServer("model")).json();
  for (const section of document.querySelectorAll("section")) section.hidden = section.contains(unlockForm);
  const textareas = manifest.text.map((_, index) => build("textarea", { rows: index === manifest.main_text ? 5 : 1, dir: "auto" }));
  getById("texts")?.append(...textareas.map((textarea, index) => buildField(manifest.text[index], textarea, "label.full-width")));
  if (unlockForm) textareas[0].focus();
}

function renderRatingRow({ name, scale }, result) {
  const [rating, confidence, mentioned] = ["pred", "confidence", "mentioned"].map((field) => result[`${name}_${field}`]);
  const cells = [
    createElement("b", "", `${rating} of ${scale.high}`),
    confidence === null ? "unvalidated" : `${Math.round(100 * confidence)}% sure`,
    mentioned === false ? "not mentioned" : "",
  ].map((content) => createElement("td", "", content));
  return createElement("tr", mentioned === false ? "dimmed" : "", createElement("th", "name", name), ...cells);
}

async function rateReview() {
  getById("rated").replaceChildren();
  const texts = [...reviewForm.querySelectorAll("textarea")].map((field) => field.value);
  const review = Object.fromEntries(manifest.text.map((name, index) => [name, texts[index]]));
  const response = await callServer("rate", JSON.stringify({ reviews: [review], evidence: true }));
  const [result] = (await response.json()).results;
  const aspects = manifest.rating.aspects;
  if (result[`${aspects[0].name}_pred`] === null) throw new Error("Write or paste a review first.");
  const rows = aspects.map((aspect) => renderRatingRow(aspect, result));
  const spans = aspects.flatMap(({ name }) => (result[`${name}_evidence`] ?? []).map((span) => ({ ...span, aspect: name })));
  const paragraphs = manifest.text.map((name, index) => highlightSpans(texts[index], spans.filter((span) => span.column === name)));
  getById("rated").append(createElement("table", "", createElement("tbody", "", ...rows)), createElement("article", "", ...paragraphs));
}

function clearDownloads() {
  formVersion++;
  for (const link of getById("downloads").querySelectorAll("a")) URL.revokeObjectURL(link.href);
  getById("downloads").replaceChildren();
  if (uploadForm.ariaBusy !== "true") showStatus(uploadForm.nextElementSibling, "");
}

// Returns `body` with the chosen file and the options for reading it.
function appendUpload(body) {
  body.append("file", upload.file);
  for (const [name, value] of Object.entries(upload.readOptions)) if (value) body.append(name, value);
  return body;
}

async function chooseFile(file, readOptions) {
  clearDownloads();
  const [status, version] = [getById("file").nextElementSibling, formVersion];
  upload = { file, readOptions };
  uploadForm.hidden = true;
  getById("file").querySelector("b").textContent = file.name;
  showStatus(status, "Reading…");
  let description;
  try {
    checkUploadSize([file]);
    description = await (await callServer("files/columns", appendUpload(new FormData()))).json();
  } catch (error) {
    description = { ...error.body, error };
  }
  if (version !== formVersion) return;
  showStatus(status, description.error?.message ?? "", Boolean(description.error));
  const readControls = buildReadOptions(readOptions, description, (options) => chooseFile(file, options));
  replaceContent(getById("reading"), readControls, buildMessages(description.messages ?? []));
  if (description.columns) showColumnControls(description);
}

// With as many text columns as the model has, their order says which is read as which.
const hasOrderedText = (length) => length > 1 && length === manifest.text.length;

function showColumnControls({ columns, text }) {
  const names = columns.map(({ name }) => name);
  const findNames = (...roles) => columns.filter(({ role }) => roles.includes(role)).map(({ name }) => name);
  const modelOverall = names.find((name) => name.trim().toLowerCase() === manifest.rating.overall?.column?.toLowerCase());
  const textList = buildTextColumnList(names, text, (index, length) => (hasOrderedText(length) ? `as ${manifest.text[index]}` : ""));
  textList.addEventListener("change", clearDownloads);
  const preview = build("div");
  uploadForm.replaceChildren(
    preview,
    textList,
    buildColumnCheckboxes("by", findNames("id", "group", "other").filter((name) => !text.includes(name)), []),
    build(
      "div.fields", {},
      buildStarsAndDateFields(names, { overall: modelOverall ?? findNames("overall")[0], date: findNames("date")[0] }),
      buildSelectField("period", PERIOD_OPTIONS),
      buildField(settings.labels.compare, build("input", { name: "compare", placeholder: "last, or COLUMN=A,B" }), "label.wide"),
      buildSelectField("output", ["csv", "xlsx", "parquet", "jsonl"]),
    ),
    build("p", {}, buildCheckbox(settings.labels.deduplicate, { name: "deduplicate" })),
    build("p", {}, build("button.primary", {}, "Rate and report")),
  );
  uploadForm.onchange = () => {
    const fields = new FormData(uploadForm);
    preview.replaceChildren(buildPreview(columns, { ...Object.fromEntries(fields), text: textList.value, by: fields.getAll("by") }));
  };
  uploadForm.onchange();
  uploadForm.hidden = false;
}

async function rateFile() {
  clearDownloads();
  const [version, text, links, messages] = [formVersion, getById("text").value, [], []];
  if (!text.length) throw new Error(`Add a column under “${settings.labels.text}”.`);
  const body = appendUpload(new FormData(uploadForm));
  text.forEach((name, index) => body.append("text", hasOrderedText(text.length) ? `${manifest.text[index]}=${name}` : name));
  body.set("overall", body.get("overall") || "false");
  const shownTexts = [...getById("reading").querySelectorAll("li")].map((item) => item.textContent);
  for (const [route, name, output, label] of [["rate", "rated", body.get("output"), "rated table"], ["report", "report", "html", "report"]]) {
    body.set("output", output);
    const response = await callServer(`files/${route}`, body);
    const blob = await response.blob();
    if (version !== formVersion) return;
    links.push(build("a.button", { href: URL.createObjectURL(blob), download: `${name}.${output}` }, `Download the ${label}`));
    messages.push(...JSON.parse(response.headers.get("Aspectra-Messages")).filter((message) => !shownTexts.includes(message.text)));
    replaceContent(getById("downloads"), build("p.fields", {}, links), buildMessages(messages));
  }
}

for (const [form, action] of [[unlockForm, initializePage], [reviewForm, rateReview], [uploadForm, rateFile]]) {
  if (form) addSubmitHandler(form, form.nextElementSibling, action);
}
getById("file")?.append(buildDropZone("Drop a file here, or choose one", ([file]) => chooseFile(file, {})));
uploadForm?.addEventListener("input", clearDownloads);
if (!unlockForm) initializePage();
