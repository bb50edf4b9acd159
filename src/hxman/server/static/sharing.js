// @ts-check
// Making a link to what the filters show, and withdrawing links.
import { get, post, remove } from "./api.js";
import { copy, fileName, fill, h } from "./dom.js";
import { isChoosing } from "./selection.js";
import { openSheet, problem, showingFaultsIn } from "./sheet.js";
import { currentLanguage, t } from "./strings.js";

/** @typedef {{id: string, name: string, expires_at: number, link: string}} Share */

const DAY_SECONDS = 86_400;
const LIFETIMES_IN_DAYS = [1, 7, 30, 365];

/**
 * @param {string} collection
 * @param {{keyword?: string[], place?: string[], folder?: string, hidden?: string}} filters As the API takes them.
 * @param {boolean} hasQuery
 */
export function showSharing(collection, filters, hasQuery) {
  const fault = h("div");
  const list = h("ul.rows");
  const name = h("input", { maxLength: 200, value: filters.keyword?.[0] ?? filters.place?.[0] ?? fileName(filters.folder ?? "") });
  const lifetime = h("select", {},
    LIFETIMES_IN_DAYS.map((days) => h("option", { value: days * DAY_SECONDS, selected: days === 30 }, t("days", days))),
    h("option", { value: "" }, t("untilWithdrawn")));

  async function showLinks() {
    fill(list, (await get("shares", { collection })).map(row));
  }

  /** @param {Share} share */
  function row({ id, name, expires_at, link }) {
    const address = new URL(link, location.href).href;
    const withdraw = showingFaultsIn(fault, () => remove(`shares/${id}`, { collection }).then(showLinks));
    return h("li", {},
      h("strong", { dir: "auto" }, name),
      h("small", {}, t("endsOn", new Date(1000 * expires_at).toLocaleDateString(currentLanguage(), { dateStyle: "long" }))),
      h("input", { value: address, readOnly: true, ariaLabel: t("link") }),
      h("div.actions", {},
        h("button", { onclick: (/** @type {Event} */ { target }) => copy(address, target, t("copied")) }, t("copyLink")),
        h("button", { onclick: withdraw }, t("withdraw"))));
  }

  const onsubmit = showingFaultsIn(fault, async () => {
    await post("shares", { ...filters, collection, name: name.value, expires_in: Number(lifetime.value) || null });
    await showLinks();
  });
  // A link with no filter would show everything, and one for a query more than is on the screen.
  const canShare = Object.keys(filters).some((name) => name !== "find") && !filters.hidden && !hasQuery && !isChoosing();
  const isOnThisMachine = ["127.0.0.1", "localhost", "[::1]"].includes(location.hostname);
  openSheet(t("share"),
    canShare
      ? h("form.stack", { onsubmit },
        h("p.key", {}, t("shareHint")),
        h("label", {}, t("linkName"), name),
        h("label", {}, t("lifetime"), lifetime),
        h("button.primary", {}, t("makeLink")))
      : h("p", {}, t(isChoosing() ? "ticksAreNotShared" : "chooseWhatToShare")),
    isOnThisMachine && h("p.key", {}, t("onlyHere")),
    fault,
    list);
  showLinks().catch((error) => fill(fault, problem(error)));
}
