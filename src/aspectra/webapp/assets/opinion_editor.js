// The editor of one sentence's opinions, for the mouse and the keyboard.
const POLARITY_LABELS = { negative: "Complaint", neutral: "Neutral", positive: "Praise" };
const POLARITY_KEYS = { ArrowLeft: "negative", " ": "neutral", ArrowRight: "positive" };
const ASPECT_KEYS = "1234567890";

// Returns the aspect that has, or has absorbed, the id `aspectId`. There is none if it was deleted.
const findAspect = (aspectId) => project.aspects.find(({ id, merged_ids }) => id === aspectId || merged_ids.includes(aspectId));

function buildKeyHints(extraHints = []) {
  const hints = [["↑ ↓", "aspect"], ["←", "complaint"], ["→", "praise"], ["Space", "neutral"], ["Shift", "keep both"], ["Enter", "save"], ...extraHints];
  return build("p.keys", {}, hints.map(([keys, label]) => build("span", {}, build("kbd", {}, keys), label)));
}

// Returns {element, focus, getSentence}. Enter calls `onSave`.
function createOpinionEditor({ text, opinions }, onSave) {
  const polaritySets = new Map(project.aspects.map(({ id }) => [id, new Set()]));
  for (const { aspect_id: aspectId, polarity } of opinions) polaritySets.get(findAspect(aspectId)?.id)?.add(polarity);

  function buildRow({ id, name }, index) {
    const polarities = polaritySets.get(id);
    const buttons = Object.entries(POLARITY_LABELS).map(([polarity, label]) =>
      buildButton(label, (event) => row.toggle(polarity, event.shiftKey), { className: polarity, value: polarity, tabIndex: -1 }),
    );
    const row = build("div.opinion", { role: "group", tabIndex: -1 }, build("kbd", {}, ASPECT_KEYS[index]), build("bdi", {}, name), build("span", {}, buttons));
    const render = () => {
      for (const button of buttons) button.ariaPressed = String(polarities.has(button.value));
      row.ariaLabel = `${name}: ${[...polarities].map((polarity) => POLARITY_LABELS[polarity]).join(" and ") || "no opinion"}`;
    };
    row.toggle = (polarity, keepsOthers) => {
      if (!polarities.delete(polarity)) {
        if (!keepsOthers) polarities.clear();
        polarities.add(polarity);
      }
      render();
      focusRow(index);
    };
    render();
    return row;
  }

  const rows = project.aspects.map(buildRow);
  let activeIndex = Math.max(0, project.aspects.findIndex(({ id }) => polaritySets.get(id).size));
  function focusRow(index, options) {
    activeIndex = index;
    rows.forEach((row, rowIndex) => (row.tabIndex = rowIndex === index ? 0 : -1));
    rows[index]?.focus(options);
  }

  const element = build("div.editor", {}, build("blockquote", { dir: "auto", ariaLive: "polite" }, text), build("div.opinions", {}, rows));
  element.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const [step, keyIndex] = [{ ArrowUp: -1, ArrowDown: 1 }[event.key], ASPECT_KEYS.indexOf(event.key)];
    if (step) focusRow((activeIndex + step + rows.length) % rows.length);
    else if (rows[keyIndex]) focusRow(keyIndex);
    else if (event.key in POLARITY_KEYS) rows[activeIndex].toggle(POLARITY_KEYS[event.key], event.shiftKey);
    else if (event.key !== "Enter") return;
    else if (!event.repeat) onSave();
    event.preventDefault();
  });
  const getSentence = () => ({
    text,
    opinions: [...polaritySets].flatMap(([aspectId, polarities]) => [...polarities].map((polarity) => ({ aspect_id: aspectId, polarity }))),
  });
  if (rows.length) rows[activeIndex].tabIndex = 0;
  return { element, focus: () => focusRow(activeIndex, { preventScroll: true }), getSentence };
}

// Opens `sentence` in a dialog. Once it is saved, `onSaved` gets all corrections.
function openCorrectionDialog(sentence, onSaved) {
  const editor = createOpinionEditor(sentence, () => form.requestSubmit());
  const content = [build("p.intro", {}, "Mark every opinion that this sentence has. Choose a marked one again to clear it. An opinion on none of these aspects needs no mark."), editor.element, buildKeyHints()];
  const save = async () => onSaved(await callApi("POST", `projects/${project.id}/corrections`, editor.getSentence()));
  const form = openDialog("Correct this sentence", content, "Save correction", save, "wide");
  editor.focus();
}
