// @ts-check
// Reviewing groups of duplicates side by side. Nothing is deleted: the spare copies are hidden.
import { annotate } from "./annotating.js";
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { announceChange, openSheet, problem, showingFaultsIn } from "./sheet.js";
import { number, t } from "./strings.js";

/** @typedef {{item: {id: number, path: ?string, key: ?string, taken: ?string, thumbnail: string, favourite: boolean, keywords: string[]}, width: number, height: number, bytes: number}} Copy */

const GROUPS_AT_ONCE = 50;

/** @param {string} collection */
export async function showDuplicates(collection) {
  const body = openSheet(t("duplicates"), h("p.progress", { role: "status" }, t("findingDuplicates")), h("div.spinner"));
  try {
    review(body, collection, await get("duplicates", { collection }));
  } catch (error) {
    fill(body, problem(error));
  }
}

/**
 * Otherwise a photo would leave the albums and the favourites that only a spare copy was in.
 * @param {string} collection
 * @param {Copy[]} group
 * @param {Copy} kept
 */
async function passOnMarks(collection, group, { item }) {
  const keywords = group.flatMap((copy) => copy.item.keywords).filter((keyword) => !item.keywords.includes(keyword));
  const favourite = group.some((copy) => copy.item.favourite) && !item.favourite;
  if (keywords.length || favourite) await annotate(collection, [item.id], { add_keywords: keywords, ...(favourite && { favourite }) });
}

/**
 * @param {HTMLElement} body
 * @param {string} collection
 * @param {Copy[][]} found Each group has its best first.
 */
function review(body, collection, found) {
  const fault = h("div");
  /** @param {Copy[]} group */
  const nameOf = (group) => `keeps all of ${collection} ${group.map(({ item }) => item.id).sort()}`;
  /** The copy to keep of each group that is still open. */
  const kept = new Map(found.filter((group) => !localStorage.getItem(nameOf(group))).map((group) => [group, group[0]]));

  /** @param {Copy[]} group */
  function keepAll(group) {
    localStorage.setItem(nameOf(group), "yes");
    kept.delete(group);
    show();
  }

  /** @param {Copy[][]} groups */
  const hideSpares = (groups) =>
    showingFaultsIn(fault, async () => {
      const spares = groups.flatMap((group) => group.filter((copy) => copy !== kept.get(group)));
      for (const group of groups) await passOnMarks(collection, group, kept.get(group) ?? group[0]);
      await annotate(collection, spares.map(({ item }) => item.id), { hidden: true });
      for (const group of groups) kept.delete(group);
      show();
      announceChange();
    });

  /** @param {Copy[]} group */
  const row = (group) =>
    h("li", {},
      h("div.copies", {}, group.map((copy) => card(group, copy))),
      h("div.actions", {},
        h("button", { onclick: hideSpares([group]) }, t("hideOthers")),
        h("button", { onclick: () => keepAll(group) }, t("keepAll"))));

  /** @type {(group: Copy[], copy: Copy) => HTMLElement} */
  function card(group, copy) {
    const { item, width, height, bytes } = copy;
    const choice = { type: "radio", name: `group-${group[0].item.id}`, checked: kept.get(group) === copy, onchange: () => kept.set(group, copy) };
    return h("label", {},
      h("img", { src: item.thumbnail, alt: "", loading: "lazy" }),
      h("span", {}, h("input", choice), t(copy === group[0] ? "keepBest" : "keep")),
      h("small", {}, `${width} × ${height} · ${number(Math.ceil(bytes / 1000))} kB`),
      h("small", {}, item.taken?.replace("T", " ")),
      h("small", {}, item.path ?? item.key));
  }

  function show() {
    const groups = [...kept.keys()];
    fill(body,
      h("p", { role: "status" }, t("groupsLeft", groups.length)),
      groups.length && h("button.primary", { onclick: hideSpares(groups) }, t("hideAllSpares")),
      fault,
      h("ul.rows", {}, groups.slice(0, GROUPS_AT_ONCE).map(row)));
  }
  show();
}
