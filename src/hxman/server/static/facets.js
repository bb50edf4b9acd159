// The tabs, and what can be chosen beside the results and under Filters. Counts follow the filters.
import { filtersOf, linkTo } from "./address.js";
import { get } from "./api.js";
import { dateRange, fieldChoices, folderTree, group, toggle } from "./choices.js";
import { $, fill, h } from "./dom.js";
import { submit } from "./form.js";
import { problem } from "./sheet.js";
import { number, t } from "./strings.js";

const MANY = 300;
const MEDIA = ["images", "videos", "recordings"];

export async function showFacets(view, collections, isCurrent) {
  const { state, filled, find } = view;
  const ask = (collection) => get("facets", { collection: collection.name, find, ...filtersOf(state), k: MANY });
  const asked = { collection: filled[0]?.name, find };
  const counting = Promise.all(filled.map(ask)).catch(() => []);
  const choicesFor = async (...parts) => (filled.length === 1 ? await Promise.all(parts.map((part) => part(asked, state))) : []);
  const common = async () => commonChoices((await counting)[0], state);

  // The panel is filled only while it is open, since most visits never open it.
  $("#filters").onopen = async () => {
    const parts = await choicesFor(dateRange, fieldChoices, folderTree, common).catch(problem);
    if (isCurrent()) fill($("#filters .choices"), parts);
  };
  if (!$("#filters").hidden) $("#filters").onopen();
  showTabs(view, collections, []);
  $("#facets").hidden = filled.length !== 1;
  const [each, beside] = await Promise.all([counting, choicesFor(folderTree, common).catch(() => [])]);
  if (!isCurrent()) return;
  showTabs(view, collections, each);
  fill($("#facets"), beside);
}

function commonChoices(facets, state) {
  const choice = (name, value, label, count) =>
    toggle(label, count, { key: `${name} ${value}`, isOn: state[name] === value, changes: { [name]: state[name] === value ? "" : value } });
  const counted = (name) => (facets?.[`${name}s`] ?? []).map(({ value, count }) => choice(name, value, value, count));
  return [
    group(t("albums"), counted("keyword")),
    group(t("places"), counted("place")),
    group(t("marked"), ["favourite", "hidden"].map((name) => choice(name, "true", t(name), null))),
  ];
}

function showTabs({ state, find, chosen, isCompared }, collections, facets) {
  const tab = (isCurrent, changes, ...content) =>
    h("a", { ...linkTo({ ...state, ...changes }, () => submit(changes)), ariaCurrent: String(isCurrent), focusKey: JSON.stringify(changes) }, content);
  const count = (kinds) => facets.length &&
    h("small", {}, number(Math.max(...facets.map((own) => kinds.reduce((sum, kind) => sum + own.kinds[kind], 0)))));
  const isThere = (kind) => kind === find || chosen.some((one) => one[kind] || (kind === "images" && one.waiting));
  const media = MEDIA.filter(isThere);
  const kinds = [...MEDIA, "texts"].filter(isThere);
  const usual = media.length > 1 ? "" : media[0];
  fill($("#kinds"),
    media.length > 1 && tab(!find, { find: "all" }, t("all"), count(MEDIA)),
    kinds.length > 1 && kinds.map((kind) => tab(kind === (find ?? usual), { find: kind }, t(kind), count([kind]))));
  fill($("#collections"), collections.length > 1 && [
    tab(isCompared, { collection: "" }, t("compare")),
    collections.map(({ name }) => tab(name === state.collection, { collection: name }, name)),
  ]);
}
