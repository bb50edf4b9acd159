// The welcome, the progress of indexing, the files that were skipped, and the owner's menu.
import { filtersOf, partsOf } from "./address.js";
import { get, remove, session } from "./api.js";
import { $, fill, h } from "./dom.js";
import { showDuplicates } from "./duplicates.js";
import { showSharing } from "./sharing.js";
import { openSheet, problem } from "./sheet.js";
import { folderForm, showSources } from "./sources.js";
import { clock, number, t } from "./strings.js";

const SKIPS_SHOWN = 500;

export const sizeOf = (one) => one.images + one.videos + one.recordings + one.texts + one.waiting;

export const isAtWork = ({ activity, seconds_left }) =>
  Boolean(activity.adding.length || activity.step || seconds_left !== null);

export function welcome(collection) {
  if (isAtWork(collection)) return [h("div.spinner"), h("p.notice", {}, t("soon"))];
  if (!session.adds_folders) return h("p.notice", {}, t("runThis", collection.command));
  return h("section.card", {}, h("h1", {}, t("welcome")), h("p", {}, t("welcomeHint")), folderForm(collection));
}

export function showLibrary(chosen, { state, find }) {
  const [only] = chosen;
  const manages = session.adds_folders && chosen.length === 1;
  const skipped = Math.max(0, ...chosen.map((one) => one.skipped_count));
  const button = (label, onclick) => h("button.quiet", { focusKey: label, onclick }, label);
  const filters = { ...filtersOf(state), ...(find && { find }) };
  fill($("#activity"), chosen.map((one) => progress(one, manages)));
  $("#add-folder").hidden = !manages;
  $("#add-folder").onclick = () => openSheet(t("addFolder"), folderForm(only));
  fill($("#menu"),
    skipped && button(t("skipped", skipped), () => showSkipped(chosen)),
    manages && only.exists && [
      button(t("share"), () => showSharing(only.name, filters, partsOf(state).length > 0)),
      button(t("sources"), () => showSources(only.name)),
      button(t("duplicates"), () => showDuplicates(only.name)),
    ],
    session.signed_in && button(t("signOut"), () => remove("session").finally(() => (sessionStorage.clear(), location.assign("./")))));
}

function progress(collection, manages) {
  const { activity: { adding, step, failure }, waiting, seconds_left, unfinished } = collection;
  const seconds = step?.seconds_left ?? seconds_left;
  const doing = step ? t("step", step.what, number(step.done), number(step.total))
    : adding.length ? t("preparing", adding[0]) : waiting && t("waiting", waiting);
  return [
    failure && problem(new Error(failure)),
    doing && h("p.progress", {},
      step && h("progress", { value: step.done, max: step.total }),
      [doing, seconds !== null && t("timeLeft", clock(seconds))].filter(Boolean).join(" · ")),
    unfinished && !isAtWork(collection) &&
    h("p.progress", {}, t("someUnfinished"), manages && h("button", { onclick: () => showSources(collection.name) }, t("goOn"))),
  ];
}

async function showSkipped(chosen) {
  const body = openSheet(t("skippedTitle"));
  try {
    const infos = await Promise.all(chosen.map(({ name }) => get("info", { collection: name })));
    const files = Object.entries(Object.assign({}, ...infos.map((info) => info.skipped)));
    const command = chosen[0].command.replace("index", "info --json");
    fill(body, h("ul.rows", {},
      files.slice(0, SKIPS_SHOWN).map(([path, reason]) => h("li", {}, path, h("small", {}, reason))),
      files.length > SKIPS_SHOWN && h("li", {}, t("andMore", files.length - SKIPS_SHOWN, command))));
  } catch (error) {
    fill(body, problem(error));
  }
}
