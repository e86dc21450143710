// The Aspects screen. Edits are saved as they are made.
const MATCH_DEBOUNCE_MS = 150;
const SAVE_DEBOUNCE_MS = 400;
const PHRASE_SEPARATOR = /[,\n，、;]/;

const parsePhrases = (text) => [...new Set(text.split(PHRASE_SEPARATOR).map((phrase) => phrase.trim()).filter(Boolean))];
const isKeywordList = ({ description, keywords }) => description.split(/, | or /).every((phrase) => keywords.includes(phrase));
const createAspectId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(16);

// Returns the part of a card that shows an aspect's share and sentences. `show` takes the keyword to start with.
function createMatchList(aspect, projectId) {
  const element = build("div.matches");
  let requestCount = 0;
  async function show(firstKeyword) {
    const requestNumber = ++requestCount;
    const keywords = [...new Set([firstKeyword, ...aspect.keywords].filter(Boolean))];
    let content = build("p.muted", {}, aspect.column ? "Keywords are optional: they are learned from the ratings." : "Type some keywords to see the sentences that have them.");
    if (keywords.length) {
      content = await callApi("POST", `projects/${projectId}/matches`, { keywords, exclude: aspect.exclude }).then(
        ({ share, examples, unmatched_keywords: unmatched }) => [
          build("div.share", {}, build("b", {}, formatShare(share)), build("span.muted", {}, "of reviews have a keyword"), build("meter", { value: share, ariaHidden: "true" })),
          examples.map(([text, spans]) => highlightSpans(text, [], spans.map(([start, end]) => ({ start, end })))),
          unmatched.length > 0 && build("small", {}, `Not found: ${unmatched.join(", ")}`),
        ],
        (error) => build("p.negative", {}, error.message),
      );
    }
    if (requestNumber === requestCount) replaceContent(element, content);
  }
  show();
  return { element, show };
}

// `editor` has the callbacks `save`, `merge` and `remove`. The card changes `aspect` in place.
function buildAspectCard(aspect, editor) {
  const matches = createMatchList(aspect, project.id);
  let timer;
  const buildInput = (tag, name, properties) => {
    const isList = Array.isArray(aspect[name]);
    const input = build(tag, { name, value: isList ? aspect[name].join(", ") : aspect[name], dir: "auto", focusKey: `${name} ${aspect.id}`, ...properties });
    input.addEventListener("input", () => {
      const wasKeywordList = isKeywordList(aspect);
      aspect[name] = isList ? parsePhrases(input.value) : input.value;
      // A proposal's description lists its keywords, and would keep teaching the model one that is removed.
      if (name === "keywords" && wasKeywordList && !isKeywordList(aspect)) aspect.description = details.querySelector("[name=description]").value = "";
      editor.save();
      if (!isList) return;
      // The keyword at the caret comes first.
      const index = input.value.slice(0, input.selectionStart).split(PHRASE_SEPARATOR).length - 1;
      clearTimeout(timer);
      timer = setTimeout(matches.show, MATCH_DEBOUNCE_MS, name === "keywords" && input.value.split(PHRASE_SEPARATOR)[index].trim());
    });
    return input;
  };
  const details = build(
    "details", {}, build("summary", {}, "More"),
    build(
      "div.fields", {},
      buildField("What it covers, in a few words", buildInput("input", "description", { maxLength: 200 }), "label.full-width"),
      buildField("Phrases that do not count", buildInput("input", "exclude"), "label.full-width"),
    ),
  );
  const controls = build(
    "div", {},
    build(
      "div.heading", {}, buildInput("input", "name", { className: "title", ariaLabel: "Name", placeholder: "Name", maxLength: 200 }),
      buildQuietButton("Merge", () => editor.merge(aspect), { focusKey: `merge ${aspect.id}` }), buildQuietButton("Delete", () => editor.remove(aspect)),
    ),
    aspect.column && build("small", {}, `Learned from the ratings in “${aspect.column}”`),
    build("div.fields", {}, buildField("Keywords", buildInput("textarea", "keywords", { rows: 2, placeholder: "Words or phrases, with commas between" }), "label.full-width")),
    details,
  );
  return build("section.aspect", {}, controls, matches.element);
}

function mergeAspects(target, source) {
  const getUnion = (name) => [...new Set([...target[name].slice(0, 2), ...source[name].slice(0, 1), ...target[name], ...source[name]])];
  // Either description would now cover only a part. Without one, the first three keywords describe the aspect.
  const fields = { keywords: getUnion("keywords"), exclude: getUnion("exclude"), description: "", column: target.column ?? source.column };
  return { ...target, ...fields, merged_ids: [...getUnion("merged_ids"), source.id] };
}

function createAspectsScreen() {
  if (!project.columns?.is_confirmed) {
    const link = build("a.button", { href: getScreenUrl("data") }, "Check the data");
    return { element: buildEmptyScreen("First, the columns", "The aspects are found once you have confirmed the columns.", link) };
  }
  const [list, status, conflictActions, undoStack, projectId] = [build("div"), buildStatus(), build("div.actions"), [], project.id];
  // `savedAspects` and `revision` are the server's state that `aspects` derives from.
  let [aspects, savedAspects, revision] = [[], null, 0];
  let [isEdited, isSaving, saveTimer, lastSave] = [false, false, undefined, Promise.resolve()];

  async function sendAspects() {
    if (!isEdited) return;
    [isEdited, isSaving] = [false, true];
    try {
      ({ aspects: savedAspects, revision } = await changeProject("PUT", "aspects", { aspects, revision }, projectId));
      showStatus(status, "Saved");
      conflictActions.replaceChildren();
    } catch (error) {
      isEdited = true;
      showStatus(status, error.message, true);
      if (error.status === 409) conflictActions.replaceChildren(buildButton("Show the saved aspects", () => resolveConflict(false)), buildButton("Keep mine", () => resolveConflict(true)));
      throw error;
    } finally {
      isSaving = false;
    }
  }

  // Saves one request at a time, and returns a promise of the outcome.
  function flush() {
    clearTimeout(saveTimer);
    const outcome = lastSave.then(sendAspects);
    lastSave = outcome.catch(() => {});
    return outcome;
  }

  function save() {
    isEdited = true;
    showStatus(status, "Saving…");
    clearTimeout(saveTimer);
    saveTimer = setTimeout(flush, SAVE_DEBOUNCE_MS);
  }

  async function resolveConflict(keepsEdits) {
    await refreshProject();
    [isEdited, revision] = [keepsEdits, project.revision];
    replaceContent(conflictActions);
    showStatus(status, "");
    if (keepsEdits) flush();
    else update();
  }

  function setAspects(newAspects, focusedAspect, isUndo = false) {
    if (!isUndo) undoStack.push(structuredClone(aspects));
    aspects = newAspects;
    render();
    save();
    list.querySelectorAll("input.title")[aspects.indexOf(focusedAspect)]?.focus();
  }

  function merge(source) {
    const options = aspects.filter((aspect) => aspect !== source).map(({ id, name }) => [id, name]);
    if (!options.length) return showStatus(status, "There is no other aspect to merge with.", true);
    const select = buildSelect(options, options[0][0]);
    const ratingNote = source.column ? " An aspect has one column of ratings, so if both have one, that of the chosen aspect is used." : "";
    const content = [build("p.intro", {}, `The keywords and corrections of “${source.name}” go to the aspect that you choose.${ratingNote}`), build("div.fields", {}, buildField("Merge into", select))];
    openDialog("Merge aspects", content, "Merge", (form) => {
      const merged = mergeAspects(aspects.find(({ id }) => id === select.value), source);
      form.parentElement.close();
      setAspects(aspects.filter(({ id }) => id !== source.id).map((aspect) => (aspect.id === merged.id ? merged : aspect)), merged);
    });
  }

  function remove(aspect) {
    const index = aspects.indexOf(aspect);
    setAspects(aspects.toSpliced(index, 1), aspects[index + 1] ?? aspects[index - 1]);
  }

  function add() {
    const aspect = { id: createAspectId(), name: "", column: null, keywords: [], description: "", exclude: [], merged_ids: [] };
    setAspects([...aspects, aspect], aspect);
  }

  const runJob = (kind) => runAction(toolbar, status, async () => {
    await flush();
    await startJob(kind);
    if (kind === "analyse") location.hash = getScreenUrl("report");
  });
  const undoButton = buildButton("Undo", () => setAspects(undoStack.pop(), null, true), { title: "Undo the last addition, merge or deletion" });
  const proposeButton = buildButton("Propose more", () => runJob("propose"));
  const analyseButton = buildPrimaryButton("Analyse the reviews", () => runJob("analyse"));
  const toolbar = build("div.toolbar", {}, buildButton("Add an aspect", add), proposeButton, undoButton, status, conflictActions, analyseButton);

  const [cards, placeholder] = [new WeakMap(), build("section.empty")];
  const warnings = build("div");
  const getWarnings = () => (project.job?.kind === "propose" && project.job.status === "succeeded" ? project.job.progress.messages : []);
  const renderWarnings = renderOnChange(getWarnings, () => warnings.replaceChildren(buildMessages(getWarnings())));
  function render() {
    for (const aspect of aspects) if (!cards.has(aspect)) cards.set(aspect, buildAspectCard(aspect, { save, merge, remove }));
    replaceContent(list, aspects.map((aspect) => cards.get(aspect)));
    placeholder.hidden = aspects.length > 0;
    if (!undoStack.length && document.activeElement === undoButton) analyseButton.focus();
    undoButton.hidden = !undoStack.length;
  }

  function update() {
    proposeButton.disabled = analyseButton.disabled = isActive(project.job);
    proposeButton.textContent = project.aspects.length ? "Propose more" : "Propose aspects";
    placeholder.textContent = isActive(project.job)
      ? "Reading your reviews to find what they are about. This takes about a minute, or longer the first time, when the language models are downloaded."
      : "There are no aspects yet. Have some proposed from the reviews, or add your own.";
    renderWarnings();
    if (isSaving) return;
    if (!isEqual(project.aspects, savedAspects)) {
      if (isEdited) return; // the next save reports the conflict
      [aspects, savedAspects, undoStack.length] = [structuredClone(project.aspects), project.aspects, 0];
      render();
    }
    revision = project.revision;
  }

  const introduction = build(
    "div.page-heading", {}, build("h1", {}, "Aspects"),
    build("p.lead", {}, "The things that your reviews judge. Keywords only show the model what you mean: it also finds opinions in other words."),
  );
  return { element: build("div", {}, introduction, warnings, placeholder, list, toolbar), update, leave: () => flush().catch(() => {}), hasUnsavedEdits: () => isEdited || isSaving };
}
