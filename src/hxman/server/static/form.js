// The search box, the filters and their chips. The form is a draft: only a move writes to it.
import { ADVANCED, CLOSED, NO_PICTURE, current, go, queryPicture } from "./address.js";
import { get } from "./api.js";
import { $, fileName, fill, h } from "./dom.js";
import { t } from "./strings.js";
import { suggestFor } from "./suggestions.js";

const form = $("#search");
const isCramped = () => matchMedia("(max-width: 760px), (max-height: 560px)").matches;
let submissions = 0;

export const searchBox = form.elements.q;

export function fillForm(state) {
  for (const name of ["q", ...ADVANCED]) form.elements[name].value = state[name] ?? "";
}

/** All of it that is not typed. */
export function showForm(state) {
  const picture = queryPicture(state);
  $("#chip").hidden = !picture;
  if (picture) $("#chip img").src = picture;
  searchBox.placeholder = t(picture ? "refine" : isCramped() ? "shortHint" : "hint");
  const active = ADVANCED.filter((name) => state[name]);
  $("#toggle-filters").classList.toggle("active", active.length > 0);
  fill($("#chips"), active.map((name) => chip(name, state[name])));
  document.title = state.q ? `${state.q} · hxman` : "hxman";
}

function chip(name, value) {
  const shown = { folder: () => fileName(value) || value, mode: () => t(value === "hamming" ? value : "scene") }[name]?.() ?? value;
  return h("button.chip", { title: `${t("remove")}: ${value}`, onclick: () => submit({ [name]: "" }) },
    h("small", {}, t(name)), h("span", { dir: "auto" }, shown), h("span", { ariaHidden: "true" }, "✕"));
}

/** Go to what is typed, with these changes. */
export async function submit(changes = {}) {
  const typed = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()]));
  const before = current();
  const submission = ++submissions;
  const state = { ...before, ...typed, ...CLOSED, ...changes };
  state.literal = state.literal.filter((words) => state.q.includes(words));
  if (state.folder && state.folder !== before.folder) state.folder = await folderMeant(state);
  if (submission === submissions) go(state);
}

/** A part of a name stands for the folders that hold it, unless one is called just that. */
async function folderMeant({ folder, collection }) {
  if (/[*?/\\]/.test(folder)) return folder;
  const { folders = [] } = await get("facets", { collection, q: folder, k: 1000 }).catch(() => ({}));
  const isWhole = folders.some(({ value }) => fileName(value).toLowerCase() === folder.toLowerCase());
  return folders.length && !isWhole ? `*${folder}*` : folder;
}

function showFilters(shown) {
  $("#filters").hidden = !shown;
  $("#toggle-filters").ariaExpanded = String(shown);
}

suggestFor(searchBox, ["folder", "place", "keyword"], (name, value) => submit({ q: "", [name]: value }));
for (const name of ["folder", "place", "keyword"]) {
  suggestFor(form.elements[name], [name], (_, value) => submit({ [name]: value }));
}
form.onsubmit = (event) => {
  event.preventDefault();
  if (isCramped()) showFilters(false);
  submit();
};
form.addEventListener("keydown", (event) => {
  // Enter that ends a composition picks its characters. Safari tells only by the key's code.
  if (event.key === "Enter" && (event.isComposing || event.keyCode === 229)) event.preventDefault();
});
searchBox.addEventListener("keydown", (event) => {
  if (event.key === "/" && !searchBox.value) event.preventDefault();
  if (event.key !== "ArrowDown" || event.isComposing || event.defaultPrevented) return;
  event.preventDefault();
  if (searchBox.value.trim() === (current().q ?? "")) $("#results ol a")?.focus(); // Or they are not its results.
});
addEventListener("keydown", (event) => {
  if (event.defaultPrevented || event.isComposing || $("dialog[open]")) return;
  if (event.key === "Escape" && !$("#filters").hidden) {
    event.preventDefault();
    if ($("#filters").contains(document.activeElement)) $("#toggle-filters").focus();
    showFilters(false);
  } else if (event.key === "/" && !event.target.matches("input, select")) {
    event.preventDefault();
    searchBox.select();
  }
});
$("#chip img").onerror = ({ target }) => target.src.endsWith("icon.svg") || (target.src = "icon.svg");
$("#chip button").onclick = () => submit({ ...NO_PICTURE, find: "" });
$("#clear-filters").onclick = () => submit(Object.fromEntries(ADVANCED.map((name) => [name, ""])));
$("#toggle-filters").onclick = () => showFilters($("#filters").hidden);
// So that nothing which gets the focus lies under the header.
new ResizeObserver(() => document.documentElement.style.setProperty("--header", `${$("header").offsetHeight}px`))
  .observe($("header"));
