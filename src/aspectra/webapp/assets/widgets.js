// Formatting, and the elements that several screens use.
const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const formatShare = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(share && share < 0.1 ? 1 : 0)}%`);
const formatTime = (seconds) => new Date(1000 * seconds).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
const formatList = (items) => new Intl.ListFormat("en-GB").format(items);

const buildSection = (title, intro, ...children) => build("section", {}, build("h2", {}, title), intro && build("p.intro", {}, intro), children);
const buildPrimaryButton = (label, onclick, properties) => buildButton(label, onclick, { className: "primary", ...properties });
const buildQuietButton = (label, onclick, properties) => buildButton(label, onclick, { className: "quiet", ...properties });
const buildEmptyScreen = (title, text, ...children) => build("section.empty", {}, build("h2", {}, title), build("p.intro", {}, text), children);

// Opens a modal form, which closes once `action` has succeeded. Returns the form.
function openDialog(title, content, submitLabel, action, className = "") {
  const status = buildStatus();
  const actions = build("div.actions", {}, build(`button.primary`, {}, submitLabel), buildButton("Cancel", () => dialog.close()));
  const form = build("form", {}, build("h2", {}, title), content, status, actions);
  const dialog = build("dialog", { className, ariaLabel: title, onclose: () => dialog.remove() }, form);
  addSubmitHandler(form, status, async () => {
    await action(form);
    dialog.close();
  });
  document.body.append(dialog);
  dialog.showModal();
  return form;
}

function confirmDeletion(title, text, submitLabel, action) {
  const form = openDialog(title, build("p.intro", {}, text), submitLabel, action, "danger");
  form.querySelector("[type=button]").focus();
}

function confirmProjectDeletion({ id, name }) {
  const text = `This deletes “${name}” with its reviews, corrections, model, report and caches. It cannot be undone.`;
  confirmDeletion("Delete this project?", text, "Delete project", async () => {
    await callApi("DELETE", `projects/${id}`);
    if (project) location.hash = "#/";
    else await showRoute();
  });
}

// What the screens that need a result show until there is one.
function buildMissingResult() {
  if (isActive(project.job) && project.job.kind !== "propose") {
    return buildEmptyScreen("Your report is on its way", "The first analysis takes some minutes. You can close this tab: it keeps running.");
  }
  const [name, label] = project.columns?.is_confirmed ? ["aspects", "Check the aspects"] : ["data", "Check the data"];
  return buildEmptyScreen("There is no report yet", "It appears here once the reviews are analysed.", build("a.button", { href: getScreenUrl(name) }, label));
}

// Returns a screen that is built by `createContent` for each new result, and shows a placeholder without one.
function createResultScreen(createContent) {
  const element = build("div.stack");
  let content = null;
  const render = renderOnChange(() => project.result?.job_id ?? [project.job?.status], () => {
    content = project.result && createContent();
    replaceContent(element, content?.element ?? buildMissingResult());
  });
  const update = () => {
    render();
    content?.update?.();
  };
  return { element, update, onMessage: (event) => content?.onMessage?.(event) };
}
