// The tabs, and the folders, places and keywords beside the results. Counts follow the filters.
import { filtersOf, linkTo } from "./address.js";
import { get } from "./api.js";
import { $, fileName, fill, h } from "./dom.js";
import { submit } from "./form.js";
import { number, t } from "./strings.js";

const FEW = 8;
const MANY = 300;
const MEDIA = ["images", "videos", "recordings"];

export async function showFacets(view, collections, isCurrent) {
  const asked = (collection) => ({ collection: collection.name, find: view.find, ...filtersOf(view.state), k: MANY });
  showTabs(view, collections, []);
  $("#facets").hidden = view.filled.length !== 1;
  const each = await Promise.all(view.filled.map((one) => get("facets", asked(one)))).catch(() => []);
  if (!isCurrent()) return;
  showTabs(view, collections, each);
  const groups = ["folder", "place", "keyword"].map((name) => group(name, each[0]?.[`${name}s`] ?? [], view.state));
  fill($("#facets div"), groups);
}

function showTabs({ state, find, chosen, isCompared }, collections, facets) {
  const tab = (isCurrent, changes, ...content) =>
    h("a", { ...linkTo({ ...state, ...changes }, () => submit(changes)), ariaCurrent: String(isCurrent) }, content);
  const count = (kinds) => facets.length &&
    h("small", {}, number(Math.max(...facets.map((own) => kinds.reduce((sum, kind) => sum + own.kinds[kind], 0)))));
  const timed = MEDIA.slice(1).filter((kind) => kind === find || chosen.some((one) => one[kind]));
  fill($("#kinds"),
    timed.length && tab(!find, { find: "all" }, t("all"), count(MEDIA)),
    ["images", ...timed, "texts"].map((kind) =>
      tab(kind === (find ?? (timed.length ? "" : "images")), { find: kind }, t(kind), count([kind]))));
  fill($("#collections"), collections.length > 1 && [
    tab(isCompared, { collection: "" }, t("compare")),
    collections.map(({ name }) => tab(name === state.collection, { collection: name }, name)),
  ]);
}

function group(name, counts, state) {
  const row = ({ value, count }) => {
    const isActive = state[name] === value;
    return h("li", {}, h("button", { title: value, ariaPressed: String(isActive), onclick: () => submit({ [name]: isActive ? "" : value }) },
      h("span", { dir: "auto" }, name === "folder" ? fileName(value) || value : value), h("small", {}, number(count))));
  };
  const more = h("li", {}, h("button.more", { onclick: () => fill(list, counts.map(row)) }, t("showAll")));
  const list = h("ul", {}, counts.slice(0, FEW).map(row), counts.length > FEW && more);
  return counts.length && [h("h2", {}, t(`${name}s`)), list];
}

const wide = matchMedia("(min-width: 1000px)");
function openIfWide() {
  $("#facets").open = wide.matches;
}
wide.onchange = openIfWide;
openIfWide();
