import { ADVANCED, NO_PICTURE, addressOf, current, go, linkTo, partsOf } from "./address.js";
import { get, upload } from "./api.js";
import { $, fill, h } from "./dom.js";
import { onPicture } from "./pictures.js";
import { Column, problem } from "./results.js";
import { reasonText, switchLanguage, t, translatePage } from "./strings.js";
import { closeViewer, openViewer } from "./viewer.js";

const SEARCHES_KEPT = 8;
const NARROW = 760;
const SKIPS_SHOWN = 500;

const form = $("#search");
const searches = new Map(); // By address, so that Back returns to the same results and place.
let collections = [];
let onScreen = null;
let inForm = null; // The form runs ahead of the results while the server is being asked.
let turn = 0;

async function render({ afresh = false } = {}) {
  const ownTurn = ++turn;
  const { open, in: openIn, ...state } = current();
  const key = addressOf(state);
  if (afresh || inForm !== key) showForm(state);
  inForm = key;
  if (afresh || onScreen?.key !== key) {
    if (afresh || !searches.has(key)) {
      try {
        collections = await get("collections");
      } catch (error) {
        if (ownTurn === turn) showInstead(problem(error, render));
        return;
      }
      if (ownTurn !== turn) return;
      remember(startSearch(key, state));
    }
    showSearch(searches.get(key), state);
  }
  const column = onScreen.columns.find(({ collection }) => collection.name === openIn);
  if (open && column) openViewer(column, Number(open), queryPicture(state));
  else closeViewer();
}

function startSearch(key, state) {
  const named = collections.filter(({ name }) => name === state.collection);
  const chosen = named.length ? named : collections;
  const find = state.find ?? usuallySought(state, chosen);
  const titled = chosen.length > 1;
  const columns = chosen.map((collection) => new Column(collection, state, find, { titled }));
  return { key, find, columns, scroll: 0 };
}

function usuallySought(state, chosen) {
  const has = (kind) => chosen.some((collection) => collection[kind] || (kind === "images" && collection.waiting));
  const isOnePicture = queryPicture(state) && partsOf(state).length === 1;
  return has("texts") && (isOnePicture || !has("images")) ? "texts" : "images";
}

function remember(search) {
  searches.delete(search.key);
  searches.set(search.key, search);
  if (searches.size > SEARCHES_KEPT) searches.delete(searches.keys().next().value);
}

function showSearch(search, state) {
  showInstead(search.columns.map((column) => column.element));
  onScreen = search;
  $("#results").className = search.columns.length > 1 ? `compared ${search.find}` : "";
  showTabs(search, state);
  scrollTo(0, search.scroll);
}

function showInstead(content) {
  if (onScreen) onScreen.scroll = scrollY;
  onScreen = null;
  closeViewer();
  $("#results").className = "";
  fill($("#results"), content);
}

function queryPicture({ upload, like, from = "" }) {
  if (upload) return `api/uploads/${encodeURIComponent(upload)}`;
  return like && `api/items/${Number(like)}/thumbnail?${new URLSearchParams({ collection: from })}`;
}

function showForm(state) {
  for (const name of ["q", ...ADVANCED]) form.elements[name].value = state[name] ?? "";
  const picture = queryPicture(state);
  $("#chip").hidden = !picture;
  if (picture) $("#chip img").src = picture;
  form.elements.q.placeholder = t(picture ? "refine" : innerWidth < NARROW ? "shortHint" : "hint");
  $("#toggle-filters").classList.toggle("active", ADVANCED.some((name) => state[name]));
  document.title = state.q ? `${state.q} · hxman` : "hxman";
}

function showTabs({ find, columns }, state) {
  const tab = (isCurrent, changes, ...content) =>
    h("a", { ...linkTo({ ...state, ...changes }), ariaCurrent: String(isCurrent) }, content);
  const most = (kind) => Math.max(...columns.map(({ collection }) => collection[kind]));
  fill($("#kinds"), ["images", "texts"].map((kind) =>
    tab(kind === find, { find: kind }, t(kind), h("small", {}, most(kind).toLocaleString()))));
  fill($("#collections"), collections.length > 1 && [
    tab(columns.length > 1, { collection: "" }, t("compare")),
    collections.map(({ name }) => tab(name === state.collection, { collection: name }, name)),
  ]);
  const skipped = Math.max(...columns.map(({ collection }) => collection.skipped_count));
  $("#show-skipped").hidden = !skipped;
  $("#show-skipped").textContent = t("skipped", skipped);
  $("#show-skipped").onclick = () => showSkipped(columns.map(({ collection }) => collection.name));
}

async function showSkipped(names) {
  try {
    const infos = await Promise.all(names.map((collection) => get("info", { collection })));
    const files = Object.entries(Object.assign({}, ...infos.map((info) => info.skipped)));
    fill($("#skipped ul"),
      files.slice(0, SKIPS_SHOWN).map(([path, reason]) => h("li", {}, path, h("small", {}, reasonText(reason)))),
      files.length > SKIPS_SHOWN && h("li", {}, t("andMore", files.length - SKIPS_SHOWN)));
  } catch (error) {
    fill($("#skipped ul"), h("li", {}, problem(error)));
  }
  $("#skipped").showModal();
}

function showFilters(shown) {
  $("#filters").hidden = !shown;
  $("#toggle-filters").ariaExpanded = String(shown);
}

function submit(changes = {}) {
  const typed = Object.fromEntries([...new FormData(form)].map(([name, v]) => [name, v.trim()]));
  const before = current();
  const find = (before.q ?? "") === typed.q ? before.find : "";
  const state = { ...before, ...typed, find, open: "", in: "", ...changes };
  searches.delete(addressOf(state));
  go(state);
}

form.onsubmit = (event) => {
  event.preventDefault();
  if (innerWidth < NARROW) showFilters(false);
  submit();
};
form.elements.q.onkeydown = (event) => {
  if (event.key === "/" && !event.target.value) event.preventDefault();
  if (event.key !== "ArrowDown" || event.isComposing) return;
  event.preventDefault();
  $("#results ol a")?.focus();
};
$("#chip img").onerror = ({ target }) => target.src.endsWith("icon.svg") || (target.src = "icon.svg");
onPicture(async (file) => {
  showInstead(h("p.status", { role: "status" }, t("uploading")));
  try {
    submit({ ...NO_PICTURE, upload: await upload(file), q: "", find: "" });
  } catch (error) {
    showInstead(problem(error));
  }
});
$("#chip button").onclick = () => submit({ ...NO_PICTURE, find: "" });
$("#clear-filters").onclick = () => submit(Object.fromEntries(ADVANCED.map((name) => [name, ""])));
$("#toggle-filters").onclick = () => showFilters($("#filters").hidden);
$("#language").onclick = () => {
  switchLanguage();
  translatePage();
  searches.clear();
  render({ afresh: true });
};
$("#theme").onclick = () => {
  const root = document.documentElement.dataset;
  const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.theme = isDark ? "light" : "dark"));
};
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  form.elements.q.select();
});
addEventListener("popstate", () => render());
addEventListener("moved", ({ detail }) => render({ afresh: detail.again }));

history.scrollRestoration = "manual";
translatePage();
if (!location.search && matchMedia("(pointer: fine)").matches) form.elements.q.focus();
render();
