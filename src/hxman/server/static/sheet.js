// @ts-check
// The one dialog in which the page asks for something, and the message that confirms a deed.
import { $, fill, h } from "./dom.js";
import { t } from "./strings.js";

const TOAST_MS = 8000;
/** @type {ReturnType<typeof setTimeout> | undefined} */
let toastTimer;

/**
 * Show the dialog, and return the element that holds its content.
 * @param {string} title
 * @param {...unknown} content
 * @returns {HTMLElement}
 */
export function openSheet(title, ...content) {
  const body = h("div", {}, content);
  fill($("#sheet"), h("form", { method: "dialog" }, h("h2", { id: "sheet-title" }, title), h("button", {}, t("close"))), body);
  if (!$("#sheet").open) $("#sheet").showModal();
  body.querySelector("input")?.focus();
  return body;
}

export const closeSheet = () => $("#sheet").close();
addEventListener("popstate", closeSheet); // It was about the view that has been left.

/** @param {HTMLElement} body */
export const isShowing = (body) => body.isConnected && $("#sheet").open;

/**
 * Say something where it is seen, however far the page is scrolled.
 * @param {...unknown} content
 */
export function toast(...content) {
  clearTimeout(toastTimer);
  fill($("#toast"), content);
  toastTimer = setTimeout(() => fill($("#toast")), TOAST_MS);
}

/**
 * @param {unknown} error
 * @param {() => void} [retry]
 */
export function problem(error, retry) {
  const { message, isFinal } = /** @type {Error & {isFinal?: boolean}} */ (error);
  return h("div.notice.error", { role: "alert" },
    h("strong", {}, t("failed")),
    h("span", {}, message),
    retry && !isFinal && h("button", { onclick: retry }, t("retry")));
}

/**
 * Return a handler that does some work, and shows why it failed.
 * @param {HTMLElement} fault
 * @param {(event: Event) => Promise<unknown>} work
 */
export const showingFaultsIn = (fault, work) => async (/** @type {Event} */ event) => {
  event.preventDefault();
  fill(fault);
  await work(event).catch((error) => fill(fault, problem(error)));
};

/** Ask for the list again, since its items have changed. */
export const announceChange = () => dispatchEvent(new Event("changed"));
