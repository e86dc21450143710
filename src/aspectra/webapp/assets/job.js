// The panel above every screen of a project: the job in progress, or how the last one ended, or what the report lacks.
const JOB_TITLES = { propose: "Proposing aspects", analyse: "Analysing the reviews", retrain: "Training a new model" };
const CHANGE_LABELS = {
  reviews: "changed files", columns: "changed columns", aspects: "edited aspects", corrections: "your corrections",
  themes: "theme edits", filters: "new filters",
};

const startJob = (kind, options) => changeProject("POST", "job", { kind, options });

const jobPanel = (() => {
  const [title, text, status] = [build("b"), build("span.muted"), buildStatus()];
  const [progress, stages, messages] = [build("progress", { ariaLabel: "Progress" }), build("ol.stages"), build("div")];
  const details = build("details", {}, build("summary", {}, "Stages"), stages);
  const button = buildButton("", () => runAction(getById("job"), status, jobPanel.action, ""));
  const heading = build("div.heading", {}, build("div", {}, build("div", { role: "status" }, title), text), button);
  getById("job").append(build("div", {}, heading, progress, details, messages, status));
  return { title, text, status, progress, stages, details, messages, button };
})();

function describeActiveJob({ kind, status, progress, elapsed_seconds: seconds }) {
  const stage = progress.stages.findLast(({ is_finished }) => !is_finished);
  const stageText = stage ? stage.name + (stage.total ? `, ${Math.floor((100 * stage.completed) / stage.total)}%` : "") : progress.stages.length ? "Preparing the next stage" : "Starting";
  const elapsedText = `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
  const text = `${status === "queued" ? "Waiting for its turn" : stageText} · ${elapsedText}`;
  return { level: "active", title: JOB_TITLES[kind], text, stage, label: "Cancel", action: () => changeProject("DELETE", "job") };
}

function describeStoppedJob({ kind, status, error }) {
  const outcome = { failed: "failed", cancelled: "was cancelled", interrupted: "was interrupted" }[status];
  const cause = status === "interrupted" ? "Aspectra was stopped, or the job's process was killed. " : "";
  const text = error ?? cause + (project.result ? "The last report is unchanged." : "Your data and choices are kept.");
  const title = `${kind === "propose" ? "The proposal" : "The analysis"} ${outcome}`;
  return { level: status === "cancelled" ? "pending" : "stopped", title, text, label: "Run again", action: () => startJob(kind) };
}

function describeChanges() {
  const hasCorrections = project.changes.includes("corrections");
  const action = async () => {
    await startJob("analyse");
    if (project.changes.includes("reviews")) location.hash = getScreenUrl("report");
  };
  const text = `It does not include ${formatList(project.changes.map((name) => CHANGE_LABELS[name]))} yet.`;
  return { level: "pending", title: "The report is out of date", text, label: hasCorrections ? "Retrain and update" : "Update the report", action };
}

function describeJobPanel() {
  const job = project?.job;
  if (isActive(job)) return describeActiveJob(job);
  // A proposal that did not finish no longer matters once there are aspects, except on their own screen.
  const isRelevant = job?.kind !== "propose" || !project.aspects.length || (location.hash.endsWith("/aspects") && !project.result);
  if (job && job.status !== "succeeded" && isRelevant) return describeStoppedJob(job);
  return project?.changes.length ? describeChanges() : null;
}

function renderJobPanel() {
  const [panel, description] = [getById("job"), describeJobPanel()];
  if (!description && panel.contains(document.activeElement)) getById("screen").focus();
  panel.hidden = !description;
  if (!description) return;
  const { level, title, text, stage, label, action } = description;
  if (jobPanel.title.textContent !== title) {
    jobPanel.title.textContent = title;
    jobPanel.details.open = !project.result;
    showStatus(jobPanel.status, "");
  }
  panel.className = level;
  jobPanel.text.textContent = text;
  jobPanel.action = action;
  if (jobPanel.button.textContent !== label) jobPanel.button.textContent = label;
  jobPanel.button.className = level === "active" ? "" : "primary";
  jobPanel.progress.hidden = level !== "active";
  if (stage?.total) jobPanel.progress.value = stage.completed / stage.total;
  else jobPanel.progress.removeAttribute("value");
  const { stages = [], messages = [] } = level === "pending" ? {} : project.job.progress;
  jobPanel.details.hidden = level !== "active" || !stages.length;
  jobPanel.stages.replaceChildren(...stages.map(({ name, is_finished }) => build(is_finished ? "li.finished" : "li", {}, name)));
  jobPanel.messages.replaceChildren(buildMessages(messages));
}
