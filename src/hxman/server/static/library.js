// Adding a folder, the progress of indexing, and the files that were skipped.
import { get, post, session } from "./api.js";
import { $, fill, h } from "./dom.js";
import { clock, number, t } from "./strings.js";
import { problem } from "./tiles.js";

const SKIPS_SHOWN = 500;

export const sizeOf = (one) => one.images + one.videos + one.recordings + one.texts + one.waiting;

export const isAtWork = ({ activity, seconds_left }) =>
  Boolean(activity.adding.length || activity.step || seconds_left !== null);

export function welcome(collection, onAdded) {
  if (isAtWork(collection)) return [h("div.spinner"), h("p.notice", {}, t("soon"))];
  if (!session.adds_folders) return h("p.notice", {}, t("runThis", collection.command));
  return h("section.card", {}, h("h1", {}, t("welcome")), h("p", {}, t("welcomeHint")), folderForm(collection, onAdded));
}

function folderForm(collection, onAdded) {
  const fault = h("div");
  const path = h("input", { name: "path", required: true, placeholder: "~/Pictures", spellcheck: false, autofocus: true });
  async function onsubmit(event) {
    event.preventDefault();
    const extras = new FormData(event.target).getAll("extra");
    try {
      await post("sources", { collection: collection.name, path: path.value, extras });
      $("#adding").close();
      onAdded();
    } catch (error) {
      fill(fault, problem(error));
    }
  }
  return h("form.stack", { onsubmit },
    h("label", {}, t("folderPath"), path),
    session.extras.map((value) => h("label.option", {}, h("input", { type: "checkbox", name: "extra", value }), t(`with${value}`))),
    fault,
    h("button.primary", {}, t("index")));
}

export function showLibrary(chosen, onAdded) {
  fill($("#activity"), chosen.map(progress));
  $("#add-folder").hidden = !session.adds_folders || chosen.length !== 1;
  $("#add-folder").onclick = () => {
    fill($("#adding div"), folderForm(chosen[0], onAdded));
    $("#adding").showModal();
    $("#adding input").focus();
  };
  const skipped = Math.max(0, ...chosen.map((one) => one.skipped_count));
  $("#show-skipped").hidden = !skipped;
  $("#show-skipped").textContent = t("skipped", skipped);
  $("#show-skipped").onclick = () => showSkipped(chosen);
}

function progress({ activity: { adding, step, failure }, waiting, seconds_left }) {
  const seconds = step?.seconds_left ?? seconds_left;
  const doing = step ? t("step", step.what, number(step.done), number(step.total))
    : adding.length ? t("preparing", adding[0]) : waiting && t("waiting", waiting);
  return [
    failure && problem(new Error(failure)),
    doing && h("p.progress", {},
      step && h("progress", { value: step.done, max: step.total }),
      [doing, seconds !== null && t("timeLeft", clock(seconds))].filter(Boolean).join(" · ")),
  ];
}

async function showSkipped(chosen) {
  try {
    const infos = await Promise.all(chosen.map(({ name }) => get("info", { collection: name })));
    const files = Object.entries(Object.assign({}, ...infos.map((info) => info.skipped)));
    const command = chosen[0].command.replace("index", "info --json");
    fill($("#skipped ul"),
      files.slice(0, SKIPS_SHOWN).map(([path, reason]) => h("li", {}, path, h("small", {}, reason))),
      files.length > SKIPS_SHOWN && h("li", {}, t("andMore", files.length - SKIPS_SHOWN, command)));
  } catch (error) {
    fill($("#skipped ul"), h("li", {}, problem(error)));
  }
  $("#skipped").showModal();
}
