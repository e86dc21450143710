// Building elements, sending requests and reporting on forms. Shared by the pages of `serve` and `app`.
const getById = (id) => document.getElementById(id);

// Returns an element. `selector` is a tag with optional classes, as in "p.note". Empty `children` are skipped, and
// strings become text nodes.
function build(selector, properties = {}, ...children) {
  const [tag, ...classNames] = selector.split(".");
  const content = children.flat(Infinity).filter((child) => child || child === 0);
  return Object.assign(createElement(tag, classNames.join(" "), ...content), properties);
}

const buildField = (label, control, selector = "label") => build(selector, {}, label, control);
const buildButton = (label, onclick, properties = {}) => build("button", { type: "button", onclick, ...properties }, label);
const buildCheckbox = (label, properties) => build("label.check", {}, build("input", { type: "checkbox", ...properties }), build("bdi", {}, label));
const buildStatus = () => build("p.note", { role: "status" });

// `options` are [value, label] pairs, or strings that are both.
function buildSelect(options, value, properties = {}) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return build("select", properties, pairs.map(([optionValue, label]) => new Option(label, optionValue, false, optionValue === value)));
}

// Returns a list of the library's {level, text} messages, without repeats.
function buildMessages(messages) {
  const levelsByText = new Map(messages.map(({ level, text }) => [text, level]));
  return build("ul.messages", {}, [...levelsByText].map(([text, level]) => build(`li.${level}`, {}, text)));
}

// Returns the response of `fetch`. Throws the server's message, with the `status` and the `body`, if it is an error.
async function sendRequest(path, options = {}) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("Aspectra does not answer, or the file has changed. Check that it is running, and try again.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({ detail: response.statusText }));
  const message = response.status === 401 ? "That is not this server's token." : body.detail;
  throw Object.assign(new Error(message), { status: response.status, body });
}

function showStatus(status, text, isError = false) {
  Object.assign(status, { textContent: text, className: isError ? "note negative" : "note" });
}

// Runs `action`, and shows its progress or its error in `status`. `container` stays enabled, so it keeps the focus,
// but a second call does nothing until the first has ended. Returns whether the action succeeded.
async function runAction(container, status, action, progressText = "Working…") {
  if (container.ariaBusy === "true") return false;
  container.ariaBusy = "true";
  showStatus(status, progressText);
  try {
    await action();
    if (status.textContent === progressText) showStatus(status, "");
    return true;
  } catch (error) {
    showStatus(status, error.message, true);
    status.scrollIntoView({ block: "nearest" });
    return false;
  } finally {
    container.ariaBusy = null;
  }
}

function addSubmitHandler(form, status, action, progressText) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    runAction(form, status, action, progressText);
  });
  return form;
}

// Replaces the children of `container`. If one of them had the focus, it moves to the element with the same
// `focusKey` property, or else to `container`.
function replaceContent(container, ...children) {
  const focusedElement = container.contains(document.activeElement) ? document.activeElement : null;
  container.replaceChildren(...children.flat(Infinity).filter(Boolean));
  if (!focusedElement || focusedElement === container) return;
  const isSuccessor = (element) => element === focusedElement || (element.focusKey && element.focusKey === focusedElement.focusKey);
  const successor = [...container.querySelectorAll("*")].find((element) => isSuccessor(element) && !element.disabled);
  (successor ?? Object.assign(container, { tabIndex: -1 })).focus({ preventScroll: true });
}
