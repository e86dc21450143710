// Showing the screen that the URL names, as #/projects/ID/SCREEN/FRAGMENT, and polling for changes.
const SCREENS = new Map([
  ["data", ["Data", createDataScreen]], ["aspects", ["Aspects", createAspectsScreen]], ["report", ["Report", createReportScreen]],
  ["corrections", ["Corrections", createCorrectionsScreen]], ["themes", ["Themes", createThemesScreen]],
]);
const POLL_INTERVAL_MS = 1000;
let routeCount = 0;

const parseRoute = () => location.hash.match(/^#\/projects\/(\d{1,15})(?:\/(\w+))?(?:\/(.*))?$/)?.slice(1) ?? [];

const renderHeader = renderOnChange(() => [project?.id, project?.name, parseRoute()[1]], () => {
  const currentName = parseRoute()[1];
  getById("project-name").textContent = project?.name ?? "";
  document.title = [project && SCREENS.get(currentName)?.[0], project?.name, "Aspectra"].filter(Boolean).join(" · ");
  const buildTab = ([name, [label]]) => build("a", { href: getScreenUrl(name), ariaCurrent: name === currentName ? "page" : null }, label);
  getById("tabs").replaceChildren(...(project ? [...SCREENS].map(buildTab) : []));
});

function getDefaultScreen({ result, job, columns }) {
  if (result || (job && job.kind !== "propose")) return "report";
  return columns?.is_confirmed ? "aspects" : "data";
}

async function showRoute() {
  const [routeNumber, [id, name, fragment]] = [++routeCount, parseRoute()];
  let [state, screen] = [null, null];
  await activeScreen?.leave?.();
  try {
    if (id) state = await callApi("GET", `projects/${id}`);
    else screen = await createHomeScreen();
  } catch (error) {
    screen = error.status === 401 ? createTokenScreen() : { element: buildEmptyScreen("This page cannot be shown", error.message, build("a.button", { href: "#/" }, "All projects")) };
    if (!error.status) screen.poll = () => callApi("GET", "projects").then(showRoute);
  }
  if (routeNumber !== routeCount) return;
  if (state && !SCREENS.has(name)) return location.replace(`#/projects/${id}/${getDefaultScreen(state)}`);
  document.querySelector("dialog[open]")?.close();
  project = state;
  activeScreen = screen ?? SCREENS.get(name)[1](fragment);
  document.body.dataset.screen = state ? name : "";
  getById("screen").replaceChildren(activeScreen.element);
  if (routeNumber > 1) getById("screen").focus();
  scrollTo(0, 0);
  setProject(state);
}

async function poll() {
  try {
    if (!document.hidden) await (project ? refreshProject() : activeScreen?.poll?.());
    getById("connection").textContent = "";
  } catch (error) {
    if ([401, 404].includes(error.status)) await showRoute();
    else getById("connection").textContent = error.status ? error.message : "Aspectra does not answer. Start it again, and this page continues.";
  }
  setTimeout(poll, POLL_INTERVAL_MS);
}

addEventListener("hashchange", showRoute);
addEventListener("message", (event) => activeScreen?.onMessage?.(event));
addEventListener("beforeunload", (event) => activeScreen?.hasUnsavedEdits?.() && event.preventDefault());
// A file that is dropped beside a drop zone would replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.target.type !== "file" && event.preventDefault());
showRoute().then(() => setTimeout(poll, POLL_INTERVAL_MS));
