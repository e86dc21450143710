// The Report screen: the report in a sandboxed frame, its downloads, and corrections of its highlights.
const DOWNLOADS = [
  ["rated.csv", "Rated table", "Every review with its ratings and themes"], ["report.xlsx", "Workbook", "The report's tables"],
  ["report.html", "Standalone report", "One file to send, which works offline"], ["model.zip", "Model", "For the command line and the server"],
];

function buildMenu(label, ...children) {
  const menu = build("details.menu", {}, build("summary.button", {}, label), build("div", { tabIndex: -1 }, children));
  menu.addEventListener("focusout", ({ relatedTarget }) => !menu.contains(relatedTarget) && (menu.open = false));
  const closeMenu = () => {
    menu.open = false;
    menu.firstChild.focus();
  };
  menu.addEventListener("keydown", ({ key }) => key === "Escape" && closeMenu());
  menu.addEventListener("click", ({ target }) => target.closest("a") && closeMenu());
  return menu;
}

function describeResult({ finished_at: time, new_review_count: newCount, skipped_count: skippedCount }) {
  const addition = newCount || skippedCount ? ` with ${formatCount(newCount, "new review")} (${skippedCount.toLocaleString("en")} skipped as already here)` : "";
  return `Updated ${formatTime(time)}${addition}. To correct a highlight, click it under “Reviews”.`;
}

function createReportContent(fragment) {
  const { result, id } = project;
  const status = build("p.note", { role: "status" }, describeResult(result));
  status.classList.toggle("important", result.new_review_count + result.skipped_count > 0); // shown on phones too
  const changesFragment = project.columns.date ? "alerts" : "comparison";
  const frame = build("iframe", {
    title: "Report",
    sandbox: "allow-scripts allow-forms allow-modals",
    src: `api/projects/${id}/report?job=${result.job_id}#${fragment || (result.new_review_count ? changesFragment : "")}`,
    onload: () => frame.contentWindow.postMessage({ type: "aspectra:enable-corrections" }, "*"),
  });
  const filterButton = buildButton("Filter and compare", openReportOptions);
  const links = DOWNLOADS.map(([name, label, note]) => build("a", { href: `api/projects/${id}/downloads/${name}`, download: name, tabIndex: 0 }, label, build("small", {}, note)));
  const warnings = result.messages.length > 0 && buildMenu(formatCount(result.messages.length, "warning"), buildMessages(result.messages));
  const toolbar = build("div.report-bar", {}, build("div", {}, status, warnings, filterButton, buildMenu("Download", links)));

  function showSaved(corrections) {
    const undo = () => runAction(toolbar, status, async () => {
      await callApi("DELETE", `projects/${id}/corrections/${corrections.at(-1).id}`);
      await refreshProject();
      showStatus(status, "The correction is undone.");
      frame.focus();
    });
    status.classList.add("important");
    status.replaceChildren("Correction saved. The highlight changes when you retrain. ", buildButton("Undo", undo, { className: "link" }));
    return refreshProject();
  }

  const onMessage = ({ source, data }) => {
    if (source !== frame.contentWindow || data?.type !== "aspectra:highlight" || document.querySelector("dialog[open]")) return;
    runAction(toolbar, status, async () => {
      const corrections = await callApi("GET", `projects/${id}/corrections`);
      const opinions = data.opinions.map(({ aspect, polarity }) => ({ aspect_id: result.aspect_ids[aspect], polarity }));
      openCorrectionDialog(corrections.find(({ text }) => text === data.text) ?? { text: data.text, opinions }, showSaved);
    }, "");
  };
  const update = () => (filterButton.disabled = isActive(project.job) || !project.summary);
  return { element: [toolbar, frame], update, onMessage };
}

// `fragment` is the part of the report to open at. It applies to the current result only.
function createReportScreen(fragment) {
  const jobId = project.result?.job_id;
  return createResultScreen(() => createReportContent(project.result.job_id === jobId ? fragment : ""));
}
