// @ts-check
// Marking favourites, hiding, and changing keywords and dates, for one item or for many.
import { get, post } from "./api.js";
import { fill, h } from "./dom.js";
import { closeSheet, openSheet, showingFaultsIn } from "./sheet.js";
import { t } from "./strings.js";

/** @typedef {{favourite?: boolean, hidden?: boolean, add_keywords?: string[], remove_keywords?: string[], taken?: string}} Changes */

// The server takes no more in one request.
const IDS_AT_ONCE = 10_000;

/**
 * @param {string} collection
 * @param {number[]} ids
 * @param {Changes} changes
 */
export async function annotate(collection, ids, changes) {
  for (let first = 0; first < ids.length; first += IDS_AT_ONCE) {
    await post(`annotations?${new URLSearchParams({ collection })}`, { ...changes, ids: ids.slice(first, first + IDS_AT_ONCE) });
  }
}

/**
 * Ask which album to add to or take from, and for the right date.
 * @param {string} collection
 * @param {number[]} ids
 * @param {() => unknown} onDone
 */
export function askForAnnotations(collection, ids, onDone) {
  const fault = h("div");
  const albums = h("datalist", { id: "albums" });
  const [added, removed, taken] = [h("input", { maxLength: 100 }), h("input", { maxLength: 100 }), h("input", { placeholder: "1987-08" })];
  for (const input of [added, removed]) input.setAttribute("list", albums.id);
  const fileDate = h("input", { type: "checkbox", onchange: () => (taken.disabled = fileDate.checked) });
  /** @param {HTMLInputElement} input */
  const typed = (input) => [input.value.trim()].filter(Boolean);

  const onsubmit = showingFaultsIn(fault, async () => {
    const date = fileDate.checked ? "" : typed(taken)[0];
    await annotate(collection, ids, { add_keywords: typed(added), remove_keywords: typed(removed), taken: date });
    closeSheet();
    onDone();
  });
  openSheet(t("editItems", ids.length), h("form.stack", { onsubmit },
    h("label", {}, t("addToAlbum"), added),
    h("label", {}, t("removeFromAlbum"), removed),
    h("label", {}, t("rightDate"), taken),
    h("label.option", {}, fileDate, t("fileDate")),
    albums,
    fault,
    h("button.primary", {}, t("save"))));
  get("facets", { collection, k: 1000 })
    .then(({ keywords }) => fill(albums, keywords.map((/** @type {{value: string}} */ { value }) => h("option", { value }))))
    .catch(() => {}); // They are only suggestions.
}
