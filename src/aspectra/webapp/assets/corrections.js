// The Corrections screen: the picked sentences, one at a time; the score on held-out ones; and the list of corrections.
const CORRECTIONS_PAGE_SIZE = 10;

function buildValidation(validation) {
  if (!validation) {
    const text = `Once you have checked ${settings.minValidationSentences} sentences and retrained, a part of them is held out to score the model before and after.`;
    return buildSection("Score", text);
  }
  const { before, after, held_out_sentences: heldOutCount, labelled_sentences: labelledCount } = validation;
  const format = (score) => (score === null ? "–" : score.toFixed(0));
  const tiles = [["opinion_f1", "Opinions found (F1)"], ["complaint_f1", "Complaints found (F1)"], ["polarity_accuracy", "Polarity right (%)"]].map(([name, label]) => {
    const className = after[name] === null || before[name] === null ? "" : ["negative", "", "positive"][1 + Math.sign(format(after[name]) - format(before[name]))];
    return build("div", {}, build("dt", {}, label), build("dd", {}, build("span.dimmed", {}, `${format(before[name])} → `), build("b", { className }, format(after[name]))));
  });
  const text = `Before and after retraining, out of 100, on ${heldOutCount} of your ${labelledCount} sentences that were held out. With few sentences, small differences are chance. A wrong guess that was saved unchanged flatters the score before.`;
  return buildSection("Score", text, build("dl.scores", {}, tiles));
}

function buildOpinionBadges(opinions) {
  const badges = opinions.filter(({ aspect_id: aspectId }) => findAspect(aspectId)).map(({ aspect_id: aspectId, polarity }) =>
    build(`span.badge.${polarity}`, { title: POLARITY_LABELS[polarity] }, `${POLARITY_SIGNS[polarity]} ${findAspect(aspectId).name}`),
  );
  return build("div.badges", {}, badges.length ? badges : build("span.badge.dimmed", {}, "No opinion"));
}

function createCorrectionsContent() {
  const path = `projects/${project.id}`;
  const [card, list, counter, status] = [build("div"), build("ul.rows"), build("p.intro"), buildStatus()];
  const [skippedTexts, savingTexts] = [new Set(), new Set()];
  let [picks, corrections, editor, shownCount] = [null, [], null, CORRECTIONS_PAGE_SIZE];
  let lastRequest = Promise.resolve();

  // Runs `action` after the earlier ones. The next sentence is shown without waiting, so that no keystroke is lost.
  function enqueue(action) {
    lastRequest = lastRequest.then(action).then(renderList, (error) => showStatus(status, error.message, true));
  }

  function listRemaining() {
    const correctedTexts = new Set(corrections.map(({ text }) => text));
    return picks.filter(({ text }) => ![correctedTexts, skippedTexts, savingTexts].some((texts) => texts.has(text)));
  }

  function showSentence(sentence, takesFocus = true) {
    editor = sentence && createOpinionEditor(sentence, save);
    replaceContent(card, editor?.element ?? build("p.empty", {}, "No picked sentence is left. Retrain, and new ones are picked."));
    saveButton.disabled = skipButton.disabled = !editor;
    if (takesFocus) (editor ?? Object.assign(card, { tabIndex: -1 })).focus();
  }

  function save() {
    const sentence = editor.getSentence();
    savingTexts.add(sentence.text);
    showSentence(listRemaining()[0]);
    showStatus(status, "");
    enqueue(async () => {
      try {
        corrections = await callApi("POST", `${path}/corrections`, sentence);
      } catch (error) {
        showSentence(sentence);
        throw error;
      } finally {
        savingTexts.delete(sentence.text);
      }
    });
  }

  function skip() {
    skippedTexts.add(editor.getSentence().text);
    showSentence(listRemaining()[0]);
    renderList();
  }

  // Without a `correction`, undoes the last one and shows its sentence again.
  const undo = (correction) => enqueue(async () => {
    const target = correction ?? corrections.at(-1);
    if (!target) return;
    corrections = await callApi("DELETE", `${path}/corrections/${target.id}`);
    if (!correction || !editor) showSentence(target);
    showStatus(status, "Undone.");
  });

  function buildCorrectionRow(correction) {
    const edit = () => openCorrectionDialog(correction, (newCorrections) => enqueue(() => (corrections = newCorrections)));
    return build(
      "li", {}, build("div", {}, build("p", { dir: "auto" }, correction.text), buildOpinionBadges(correction.opinions)),
      buildQuietButton("Edit", edit, { focusKey: `edit ${correction.text}` }), buildQuietButton("Undo", () => undo(correction)),
    );
  }

  function renderList() {
    counter.textContent = `${formatCount(corrections.length, "sentence")} checked · ${listRemaining().length} picked for you to check. The model's guess is marked: fix it if it is wrong, and save. No mark means no opinion.`;
    listSection.hidden = undoButton.disabled = !corrections.length;
    moreButton.hidden = corrections.length <= shownCount;
    replaceContent(list, corrections.slice(-shownCount).reverse().map(buildCorrectionRow));
  }

  const saveButton = buildPrimaryButton("Save and next", save, { disabled: true });
  const skipButton = buildButton("Skip", skip, { disabled: true });
  const undoButton = buildButton("Undo", () => undo(), { disabled: true });
  const moreButton = buildButton("Show more", () => {
    shownCount *= 4;
    renderList();
  });
  const checkSection = buildSection(
    "Check sentences", "", counter, card, build("div.actions.sticky", {}, saveButton, skipButton, undoButton, status), buildKeyHints([["S", "skip"], ["U", "undo"]]),
  );
  checkSection.addEventListener("keydown", (event) => {
    const [key, hasModifier] = [event.key.toLowerCase(), event.ctrlKey || event.metaKey];
    if (key === (hasModifier ? "z" : "u")) undo();
    else if (key === "s" && editor && !hasModifier) skip();
  });
  const listSection = Object.assign(buildSection("Your corrections", "", list, moreButton), { hidden: true });
  enqueue(async () => {
    [picks, corrections] = await Promise.all(["picks", "corrections"].map((name) => callApi("GET", `${path}/${name}`)));
    showSentence(listRemaining()[0], !document.querySelector("dialog[open]"));
  });
  // Another tab may have added or undone some.
  const update = renderOnChange(() => project.correction_count, () => enqueue(async () => {
    if (project?.correction_count !== corrections.length) corrections = await callApi("GET", `${path}/corrections`);
  }));
  const validation = buildValidation(project.result.validation);
  return { element: [project.result.validation ? [validation, checkSection] : [checkSection, validation], listSection], update };
}

const createCorrectionsScreen = () => createResultScreen(createCorrectionsContent);
