// From the address to the screen. A view is asked for anew whenever it is entered.
import { NO_PICTURE, current, linkTo, partsOf, queryPicture, rememberPlace, viewOf } from "./address.js";
import { get, session, upload } from "./api.js";
import { columnFor } from "./columns.js";
import { $, fill, h } from "./dom.js";
import { showFacets } from "./facets.js";
import { fillForm, searchBox, showForm, submit } from "./form.js";
import { isAtWork, showLibrary, sizeOf, welcome } from "./library.js";
import { onPicture } from "./pictures.js";
import { isChoosing, showSelection } from "./selection.js";
import { problem, toast } from "./sheet.js";
import { switchLanguage, t, translatePage } from "./strings.js";
import { closeViewer, openViewer } from "./viewer.js";

const POLL_MS = 1000;
const DRIVE_POLL_MS = 4000;
const SCROLL_REST_MS = 150;

let onScreen = null;
let inForm = null; // The form runs ahead of the results while the server is being asked.
let renderings = 0; // One that a later one has overtaken shows nothing.
let moves = 0;
let pollTimer;
let scrollTimer;

async function render({ afresh = false, hasGoneBack = false } = {}) {
  const rendering = ++renderings;
  const state = current();
  const key = viewOf(state);
  if (inForm !== key) fillForm(state);
  inForm = key;
  showForm(state);
  if (afresh || onScreen?.key !== key) {
    try {
      const [collections, rights] = await Promise.all([get("collections"), session.isKnown ? {} : get("session")]);
      Object.assign(session, rights, { isKnown: true });
      if (rendering !== renderings) return;
      await show(viewFor(key, state, collections), collections);
    } catch (error) {
      if (rendering === renderings) showInstead(problem(error, render));
    }
  } else if (hasGoneBack && !state.open && !$("#viewer").open) {
    await returnTo(history.state?.place);
  }
  if (rendering !== renderings) return;
  const column = onScreen?.columns.find(({ collection }) => collection.name === state.in);
  if (state.open && column) openViewer(column, Number(state.open), Number(state.at ?? 0), Number(state.start) || undefined);
  else closeViewer();
}

function viewFor(key, state, collections) {
  const chosen = collections.filter(({ name }) => !state.collection || name === state.collection);
  const filled = chosen.filter(sizeOf);
  const find = state.find === "all" ? undefined : state.find ?? usuallySought(state, filled);
  return { key, state, find, chosen, filled, isCompared: filled.length > 1, areSeveral: collections.length > 1, columns: [] };
}

function usuallySought(state, chosen) {
  const isOnePicture = queryPicture(state) && partsOf(state).length === 1;
  const areAllTexts = chosen.every((one) => one.texts === sizeOf(one));
  const isCaptioned = chosen.some((one) => 2 * one.texts >= sizeOf(one) - one.texts);
  return isCaptioned && (isOnePicture || areAllTexts) ? "texts" : undefined;
}

async function show(view, collections) {
  const place = history.state?.place;
  view.columns = view.filled.map((collection) => columnFor(collection, view));
  showInstead(view.columns.length ? view.columns.map(({ element }) => element) : nothingToShow(view));
  onScreen = view;
  $("main").className = view.columns.length ? "" : "empty";
  $("#results").className = view.isCompared ? `compared ${view.find ?? ""}` : "";
  showLibrary(view.chosen, view);
  showSelection(view.columns);
  if (view.chosen.some(isAtWork)) pollTimer = setTimeout(poll, POLL_MS, view, true);
  const started = Promise.all(view.columns.map((column) => column.start(place?.depth)));
  const beside = showFacets(view, collections, () => onScreen === view);
  await Promise.all([started, place && beside]); // The list's width, and so its height, depends on it.
  if (onScreen === view) await returnTo(place);
  view.isSettled = true;
}

async function returnTo(place) {
  if (place?.position === undefined) scrollTo(0, 0);
  else await onScreen?.columns[0]?.returnTo(place).catch(() => {}); // The list says why it cannot be read.
}

const nothingToShow = ({ chosen, state }) => (chosen.length
  ? welcome(chosen[0])
  : h("div.notice.error", { role: "alert" }, t("noSuchCollection", state.collection), h("a.button", linkTo({}), t("backToStart"))));

function showInstead(content) {
  clearTimeout(pollTimer);
  for (const column of onScreen?.columns ?? []) column.blocks.close();
  onScreen = null;
  closeViewer();
  $("#results").className = "";
  fill($("#results"), content);
  scrollTo(0, 0);
}

function refresh() {
  notePlace();
  render({ afresh: true });
}

/** While indexing goes on, its progress is shown. New items appear if that disturbs nothing. */
async function poll(view, wasAtWork) {
  const names = view.chosen.map(({ name }) => name);
  const chosen = (await get("collections").catch(() => view.chosen)).filter(({ name }) => names.includes(name));
  if (onScreen !== view) return;
  const hasEnded = wasAtWork && !chosen.some(isAtWork);
  const failure = hasEnded && chosen.find(({ activity }) => activity.failure)?.activity.failure;
  if (failure && scrollY) toast(problem(new Error(failure)));
  const hasChanged = (hasEnded && !failure) || chosen.some((one, n) => sizeOf(one) !== sizeOf(view.chosen[n]));
  const isInUse = scrollY || partsOf(view.state).length || $("dialog[open]") || isChoosing() || $("#results :focus");
  const isEmpty = !view.columns.length;
  const shouldRefresh = isEmpty ? hasEnded || hasChanged : hasChanged && !isInUse;
  if (shouldRefresh && viewOf(current()) === view.key) return refresh();
  if (hasChanged) fill($("#notices"), h("button.primary.fresh", { onclick: () => (notePlace(), moved({ afresh: true })) }, t("showNew")));
  showLibrary(chosen, view);
  clearTimeout(pollTimer);
  if (chosen.some(isAtWork)) pollTimer = setTimeout(poll, POLL_MS, view, true);
}

/** A drive that comes back sends no word, so one of its items is asked after. */
async function lookForDrives() {
  const mark = $(".offline");
  const item = mark && !document.hidden && await get(`items/${mark.itemId}`, { collection: mark.collection }).catch(() => null);
  if (item && !item.offline && mark.isConnected) refresh();
}

function notePlace() {
  clearTimeout(scrollTimer);
  if (!onScreen?.isSettled || onScreen.key !== viewOf(current())) return;
  const depth = Math.max(0, ...onScreen.columns.map((column) => column.depth));
  rememberPlace({ ...(scrollY && onScreen.columns[0]?.place()), depth });
}

function moved(options) {
  moves++;
  clearTimeout(scrollTimer);
  fill($("#notices"));
  render(options);
}

onPicture(async (file) => {
  const own = ++moves;
  fill($("#notices"), h("p.progress", { role: "status" }, t("uploading")));
  try {
    const id = await upload(file);
    if (own === moves) submit({ ...NO_PICTURE, upload: id, find: "" });
  } catch (error) {
    if (own === moves) fill($("#notices"), problem(error));
  }
});
$("#language").onclick = () => {
  switchLanguage();
  translatePage();
  fill($("#notices"));
  refresh();
};
$("#theme").onclick = () => {
  const root = document.documentElement.dataset;
  const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.theme = isDark ? "light" : "dark"));
};
addEventListener("scroll", () => {
  clearTimeout(scrollTimer);
  scrollTimer = setTimeout(notePlace, SCROLL_REST_MS);
});
for (const event of ["leaving", "beforeunload"]) addEventListener(event, notePlace);
addEventListener("focus", () => onScreen && poll(onScreen)); // A command may have run meanwhile.
addEventListener("popstate", () => moved({ hasGoneBack: true }));
addEventListener("changed", refresh);
setInterval(lookForDrives, DRIVE_POLL_MS);
addEventListener("moved", ({ detail }) => {
  if (detail.again) inForm = null;
  moved({ afresh: detail.again });
});

history.scrollRestoration = "manual";
translatePage();
if (!location.search && matchMedia("(pointer: fine)").matches) searchBox.focus({ preventScroll: true });
render();
