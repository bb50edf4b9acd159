// @ts-check
// The list of sources, and the form that adds a folder.
import { get, post, remove, session } from "./api.js";
import { fill, h } from "./dom.js";
import { announceChange, closeSheet, isShowing, openSheet, problem, showingFaultsIn } from "./sheet.js";
import { number, t } from "./strings.js";

/** @typedef {{what: string, done: number, total: number}} Step */
/** @typedef {{name: string, with: string[], activity: {adding: string[], step: ?Step, failure: ?string}}} Summary */
/** @typedef {{path: string, items: number, waiting: number, unfinished: boolean, offline: boolean, skipped: Record<string, string>}} Source */

const POLL_MS = 1000;
const FIRST_LOOKS = 10;
const FIRST_LOOK_MS = 200;
const SKIPS_SHOWN = 200;

/** It outlives its form, so that a path which is refused later is still there to be mended. */
let typedPath = "";

/** @param {number} milliseconds */
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * @param {string} name
 * @returns {Promise<Summary>}
 */
const summaryOf = async (name) => (await get("collections")).find((/** @type {Summary} */ one) => one.name === name);

/** @param {Summary} collection */
export function folderForm(collection) {
  const fault = h("div");
  const path = h("input", { name: "path", value: typedPath, required: true, placeholder: "~/Pictures", spellcheck: false, autofocus: true });
  /** @param {string} value */
  function option(value) {
    const isOn = collection.with.includes(value);
    const box = h("input", { type: "checkbox", name: "extra", value, checked: isOn, disabled: isOn });
    return h("label.option", {}, box, t(`with${value}`));
  }
  const form = h("form.stack", {},
    h("label", {}, t("folderPath"), path),
    session.extras.map(option),
    session.extras.length && h("p.key", {}, t("forAllFolders")),
    fault,
    h("button.primary", {}, t("index")));
  form.onsubmit = showingFaultsIn(fault, async () => {
    typedPath = path.value;
    await post("sources", { collection: collection.name, path: path.value, extras: new FormData(form).getAll("extra") });
    await checkItBegins(collection.name);
    closeSheet();
    announceChange();
  });
  return form;
}

/**
 * A folder with nothing to index is usually refused within a moment.
 * @param {string} name
 */
async function checkItBegins(name) {
  for (let look = 0; look < FIRST_LOOKS; look++) {
    await pause(FIRST_LOOK_MS);
    const { failure, step, adding } = (await summaryOf(name)).activity;
    if (failure) throw new Error(failure);
    if (step || !adding.length) {
      typedPath = "";
      return;
    }
  }
}

/** @param {string} collection */
export async function showSources(collection) {
  const fault = h("div");
  const list = h("ul.rows");
  const add = async () => openSheet(t("addFolder"), folderForm(await summaryOf(collection)));
  const body = openSheet(t("sources"), list, fault, h("button.primary", { onclick: showingFaultsIn(fault, add) }, t("addFolder")));
  let shown = "";

  async function update() {
    const [sources, { activity }] = await Promise.all([get("sources", { collection }), summaryOf(collection)]);
    const known = sources.map((/** @type {Source} */ source) => source.path);
    const queued = activity.adding.filter((path) => !known.includes(path))
      .map((path) => ({ path, items: 0, waiting: 0, unfinished: true, offline: false, skipped: {} }));
    const state = JSON.stringify([sources, activity]);
    if (state !== shown) fill(list, [...sources, ...queued].map((source) => row(source, activity)));
    shown = state;
  }

  /**
   * @param {Source} source
   * @param {Summary["activity"]} activity
   */
  function row(source, { adding, step }) {
    const { path } = source;
    const isAtWork = adding.includes(path);
    /** @type {(label: string, work: () => Promise<unknown>) => HTMLElement} */
    const button = (label, work) =>
      h("button", { focusKey: `${label} ${path}`, onclick: showingFaultsIn(fault, () => work().then(update).then(announceChange)) }, t(label));
    const forget = async () => confirm(t("confirmRemoval", path)) && await remove("sources", { collection, path });
    const progress = adding[0] === path && step;
    return h("li", {},
      h("strong", {}, path),
      h("small", {}, [
        t("counted", source.items, "item"),
        source.waiting && t("waiting", source.waiting),
        source.offline && t("offline"),
        !isAtWork && source.unfinished && t("unfinished"),
        isAtWork && (progress ? t("step", progress.what, number(progress.done), number(progress.total)) : t("atWork")),
      ].filter(Boolean).join(" · ")),
      progress && h("progress", { value: progress.done, max: progress.total }),
      skippedFiles(source),
      h("div.actions", {},
        isAtWork ? button("stop", () => remove("indexing", { collection, path })) : button("lookAgain", () => post("sources", { collection, path })),
        button("remove", forget)));
  }

  /** @param {Source} source */
  function skippedFiles({ path, skipped }) {
    const files = Object.entries(skipped);
    const wasOpen = [...list.querySelectorAll("details[open]")].some(({ title }) => title === path);
    return files.length && h("details", { title: path, open: wasOpen }, h("summary", {}, t("skipped", files.length)),
      h("ul", {}, files.slice(0, SKIPS_SHOWN).map(([file, reason]) => h("li", {}, file, " ", h("small", {}, reason)))));
  }

  while (isShowing(body)) {
    await update().catch((error) => fill(fault, problem(error)));
    await pause(POLL_MS);
  }
}
