// The start screen: a new project, and the list of projects. Also the screen that asks for the token.
const STATUS_LABELS = { queued: "Waiting", running: "Running", failed: "Failed", interrupted: "Interrupted", cancelled: "Cancelled" };

function buildProjectRow(row) {
  const facts = [formatCount(row.review_count, "review"), row.finished_at ? `report of ${formatTime(row.finished_at)}` : "no report yet"];
  const link = build("a", { href: `#/projects/${row.id}`, focusKey: `open ${row.id}` }, build("bdi.name", {}, row.name), build("small", {}, facts.join(" · ")));
  return build(
    "li", {}, link,
    STATUS_LABELS[row.status] && build(isActive(row) ? "span.badge" : "span.badge.warning", {}, STATUS_LABELS[row.status]),
    buildQuietButton("Delete", () => confirmProjectDeletion(row), { ariaLabel: `Delete ${row.name}`, focusKey: `delete ${row.id}` }),
  );
}

async function createHomeScreen() {
  let rows = await callApi("GET", "projects");
  const [status, list] = [buildStatus(), build("ul.rows")];
  const createProject = (path, createBody) => runAction(start, status, async () => {
    location.hash = `#/projects/${(await callApi("POST", path, createBody?.())).id}/data`;
  }, "Reading the reviews…");
  const start = buildSection(
    "New project", "Start from an export with a review on each row. Stars, dates and other columns are found for you.",
    buildDropZone("Drop one or more files here, or choose them", (files) => createProject("projects", () => createUploadBody(files)), true),
    status,
    build("p.note", {}, "No file at hand? ", buildButton("Try it on made-up reviews", () => createProject("sample"), { className: "link" })),
  );
  const listSection = buildSection("Projects", "", list);
  const update = renderOnChange(() => rows, () => {
    listSection.hidden = !rows.length;
    replaceContent(list, rows.map(buildProjectRow));
  });
  const introduction = build(
    "div.hero", {}, build("h1", {}, "What are people complaining about?"),
    build("p.lead", {}, "Find the causes in your reviews, see what changed, and decide what to fix first. The reviews stay on the machine that runs Aspectra."),
  );
  const poll = async () => {
    rows = await callApi("GET", "projects");
    update();
  };
  return { element: build("div.narrow", {}, introduction, start, listSection), update, poll };
}

function createTokenScreen() {
  const [input, status] = [build("input", { type: "password", name: "token", autocomplete: "off", required: true }), buildStatus()];
  const form = build("form.fields", {}, buildField("This server's token", input, "label.wide"), build("button.primary", {}, "Unlock"));
  addSubmitHandler(form, status, async () => {
    // A header cannot hold other characters, and no token has them.
    const token = input.value.trim().replace(/[^!-~]/g, "?");
    await sendRequest("api/session", { method: "POST", headers: { Authorization: `Bearer ${token}` } });
    await showRoute();
  });
  return { element: build("div.narrow", {}, buildSection("Unlock Aspectra", "", form, status)) };
}
