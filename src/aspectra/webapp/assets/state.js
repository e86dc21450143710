// The open project, and the requests that read and change it.
let project = null;
let activeScreen = null; // {element, update}; `update` is called whenever `project` is replaced
let writeVersion = 0; // changes at the start and the end of each write, so that a poll that overlaps one is discarded

const isEqual = (first, second) => JSON.stringify(first) === JSON.stringify(second);
const isActive = (job) => ["queued", "running"].includes(job?.status);
const getScreenUrl = (name) => `#/projects/${project.id}/${name}`;

// `body` is FormData, or a value to send as JSON.
async function callApi(method, path, body) {
  const isJson = body !== undefined && !(body instanceof FormData);
  const options = isJson ? { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } } : { body };
  return (await sendRequest(`api/${path}`, { method, ...options })).json();
}

// Sends a request whose response is the new state of the project `id`, and shows that if the project is still open.
async function changeProject(method, path, body, id = project.id) {
  writeVersion++;
  try {
    const state = await callApi(method, `projects/${id}/${path}`, body);
    if (state.id === project?.id) setProject(state);
    return state;
  } finally {
    writeVersion++;
  }
}

async function refreshProject() {
  const version = writeVersion;
  const state = await callApi("GET", `projects/${project.id}`);
  if (version === writeVersion && state.id === project?.id) setProject(state);
}

function setProject(state) {
  project = state;
  renderHeader();
  renderJobPanel();
  activeScreen?.update?.();
}

// Returns a function that calls `render` only if the value of `getState` differs from that at its last call.
function renderOnChange(getState, render) {
  let lastState;
  return () => {
    const state = JSON.stringify(getState() ?? null);
    if (state === lastState) return;
    lastState = state;
    render();
  };
}

function createUploadBody(files) {
  checkUploadSize(files);
  const body = new FormData();
  for (const file of files) body.append("files", file);
  return body;
}
