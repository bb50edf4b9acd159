// The search box, the filters and their chips. The form is a draft: only a move writes to it.
import { CLOSED, NO_PICTURE, OPTIONS, TYPED, current, go, queryPicture } from "./address.js";
import { $, fill, h } from "./dom.js";
import { t } from "./strings.js";
import { suggestFor } from "./suggestions.js";

const form = $("#search");
const isCramped = () => matchMedia("(max-width: 760px), (max-height: 560px)").matches;

export const searchBox = form.elements.q;

export function fillForm(state) {
  for (const name of ["q", ...TYPED]) form.elements[name].value = state[name] ?? "";
}

/** All of it that is not typed. */
export function showForm(state) {
  const picture = queryPicture(state);
  $("#chip").hidden = !picture;
  if (picture) $("#chip img").src = picture;
  searchBox.placeholder = t(picture ? "refine" : isCramped() ? "shortHint" : "hint");
  const chips = [
    ...OPTIONS.filter((name) => state[name]).map((name) => optionChip(name, state[name])),
    ...state.pick.map((test) => chip("", test.replace(/=(["'])(.*)\1$/, "=$2"), test, { pick: state.pick.filter((other) => other !== test) })),
  ];
  $("#toggle-filters").classList.toggle("active", chips.length > 0);
  const focusedChip = [...$("#chips").children].indexOf(document.activeElement);
  fill($("#chips"), chips);
  if (focusedChip >= 0) (chips[focusedChip] ?? chips.at(-1) ?? $("#toggle-filters")).focus({ preventScroll: true });
  document.title = state.q ? `${state.q} · hxman` : "hxman";
}

function optionChip(name, value) {
  if (name === "favourite" || name === "hidden") return chip("", t(name), t(name), { [name]: "" });
  // Two folders often share a name, and seldom their parent's too.
  const shown = { folder: () => value.split("/").slice(-2).join("/"), mode: () => t(value === "hamming" ? value : "scene") }[name]?.() ?? value;
  return chip(t(name), shown, value, { [name]: "" });
}

function chip(kind, shown, value, changes) {
  // The second half of a double click would land on the chip that moves into its place.
  const onclick = ({ detail }) => detail < 2 && submit(changes);
  return h("button.chip", { title: `${t("remove")}: ${value}`, onclick },
    kind && h("small", {}, kind), h("span", { dir: "auto" }, shown), h("span", { ariaHidden: "true" }, "✕"));
}

/** Go to what is typed, with these changes. */
export function submit(changes = {}) {
  const typed = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()]));
  const state = { ...current(), ...typed, ...CLOSED, ...changes };
  state.literal = state.literal.filter((words) => state.q.includes(words));
  go(state);
}

function showFilters(shown) {
  $("#filters").hidden = !shown;
  $("#toggle-filters").ariaExpanded = String(shown);
  if (shown) $("#filters").onopen?.();
}

suggestFor(searchBox, ["folder", "place", "keyword"], (name, value) => submit({ q: "", [name]: value }));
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
$("#clear-filters").onclick = () => submit({ ...Object.fromEntries(OPTIONS.map((name) => [name, ""])), pick: [] });
$("#toggle-filters").onclick = () => showFilters($("#filters").hidden);
// So that nothing which gets the focus lies under the header.
new ResizeObserver(() => document.documentElement.style.setProperty("--header", `${$("header").offsetHeight}px`))
  .observe($("header"));
