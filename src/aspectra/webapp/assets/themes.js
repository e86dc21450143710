// The Themes screen: renaming, merging and hiding.
const THEME_GROUPS = [
  ["Complaints", (theme) => !theme.is_hidden && theme.polarity === "negative"],
  ["Praise", (theme) => !theme.is_hidden && theme.polarity === "positive"],
  ["Hidden", (theme) => theme.is_hidden],
];

function createThemesContent() {
  const [lists, status, selectedIds] = [build("div"), buildStatus(), new Set()];
  const rowCache = new Map(); // an unchanged row is kept, with its focus and any name that is being typed
  let [themes, lastRequest] = [[], Promise.resolve()];
  const enqueue = (action) => (lastRequest = lastRequest.then(() => runAction(toolbar, status, action, "")));
  const edit = (action, themeIds, name) => enqueue(() => changeProject("POST", "theme-edits", { action, theme_ids: themeIds, name }));

  function buildThemeRow(theme) {
    const { id, name, reviews, is_hidden: isHidden } = theme;
    const checkbox = build("input", { type: "checkbox", checked: selectedIds.has(id), disabled: isHidden, ariaLabel: `Select ${name}` });
    checkbox.onchange = () => {
      selectedIds[checkbox.checked ? "add" : "delete"](id);
      renderToolbar();
    };
    const input = build("input.title", { value: name, ariaLabel: "Name", maxLength: 200, dir: "auto", focusKey: `name ${id}` });
    input.onchange = async () => {
      if (!(await edit("rename", [id], input.value))) input.value = name;
    };
    const count = reviews && !theme.is_merged
      ? [build("b", {}, formatShare(theme.share)), build("a", { href: `${getScreenUrl("report")}/reviews?theme=${id}` }, formatCount(reviews, "review"))]
      : !isHidden && build("small", {}, "Counted in the next update");
    return build(
      "li.theme", {}, checkbox, build("div", {}, input, theme.quotes.filter((quote) => quote !== name).slice(0, 2).map((quote) => build("q", { dir: "auto" }, quote))),
      build("div.count", {}, count),
      buildQuietButton(isHidden ? "Show" : "Hide", () => edit(isHidden ? "show" : "hide", [id]), { ariaLabel: `${isHidden ? "Show" : "Hide"} ${name}` }),
    );
  }

  function getThemeRow(theme) {
    const key = JSON.stringify(theme);
    if (!rowCache.has(key)) rowCache.set(key, buildThemeRow(theme));
    const row = rowCache.get(key);
    row.firstChild.checked = selectedIds.has(theme.id);
    if (!row.isConnected) row.querySelector(".title").value = theme.name;
    return row;
  }

  const groups = THEME_GROUPS.map(([title, isMember]) => {
    const list = build("ul.rows");
    lists.append(Object.assign(buildSection(title, "", list), { hidden: true }));
    return { list, isMember };
  });

  function render() {
    const query = search.value.trim().toLowerCase();
    const matchingThemes = themes.filter(({ id, name, quotes }) => selectedIds.has(id) || [name, ...quotes].some((text) => text.toLowerCase().includes(query)));
    for (const { list, isMember } of groups) {
      const rows = matchingThemes.filter(isMember).map(getThemeRow);
      const focusIndex = [...list.children].findIndex((row) => row.contains(document.activeElement));
      replaceContent(list, rows);
      if (document.activeElement === list) (rows[Math.min(focusIndex, rows.length - 1)]?.lastChild ?? search).focus({ preventScroll: true });
      list.parentElement.hidden = !rows.length;
    }
    emptyNote.textContent = matchingThemes.length ? "" : themes.length ? "No theme matches." : "No complaint or praise recurs often enough to be a theme.";
    renderToolbar();
  }

  function renderToolbar() {
    mergeButton.textContent = selectedIds.size > 1 ? `Merge ${selectedIds.size} themes` : "Merge selected";
    undoButton.ariaDisabled = String(!project.theme_edit_ids.length);
  }

  const mergeButton = buildPrimaryButton("Merge selected", async () => {
    if (selectedIds.size < 2) return showStatus(status, "Select two or more themes. The largest gives its name.", true);
    if (await edit("merge", themes.map(({ id }) => id).filter((id) => selectedIds.has(id)))) selectedIds.clear();
    render();
  });
  const undoButton = buildButton("Undo", () => enqueue(() => project.theme_edit_ids.length && changeProject("DELETE", `theme-edits/${project.theme_edit_ids.at(-1)}`)));
  const search = build("input", { type: "search", placeholder: "Search", ariaLabel: "Find a theme", oninput: render });
  const toolbar = build("div.toolbar", {}, search, undoButton, status, mergeButton);
  const emptyNote = build("p.intro");
  const path = `projects/${project.id}/themes`;
  const update = renderOnChange(() => project.theme_edit_ids, () => enqueue(async () => {
    themes = await callApi("GET", path);
    for (const id of selectedIds) if (!themes.some((theme) => theme.id === id && !theme.is_hidden)) selectedIds.delete(id);
    render();
  }));
  const introduction = build(
    "div.page-heading", {}, build("h1", {}, "Themes"),
    build("p.lead", {}, "Click a name to change it, merge those with one cause, and hide the rest. Your edits carry over to new models and new reviews."),
  );
  return { element: [introduction, lists, emptyNote, toolbar], update };
}

const createThemesScreen = () => createResultScreen(createThemesContent);
