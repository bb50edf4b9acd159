// The full view. The address says which item it shows, and at which position of its list.
import { CLOSED, NO_PICTURE, current, go, linkTo, queryPicture } from "./address.js";
import { annotate, askForAnnotations } from "./annotating.js";
import { get, session } from "./api.js";
import { $, copy, fill, h } from "./dom.js";
import { pauseOnSpace, transcript } from "./player.js";
import { announceChange, problem } from "./sheet.js";
import { originalOf, stage, urlsIn } from "./stage.js";
import { clock, t } from "./strings.js";
import { nameOf, nearMark, verdict } from "./tiles.js";
import { why } from "./why.js";
import { Zoom } from "./zoom.js";

const SWIPE_PIXELS = 50;
const DOUBLE_CLICK_MS = 600;

const dialog = $("#viewer");
const zoom = new Zoom($("#viewer .stage"));
let shown = null;
let hasAnnotated = false; // The list stays as it is while the user steps through it.
let closedAt = -Infinity;

/** `start` is the moment that the address names, since the ranking may have changed. */
export async function openViewer(column, id, position, start) {
  const own = (shown = { column, position });
  const at = (place) => column.itemAt(place).catch(() => undefined);
  const listed = await at(position);
  try {
    own.item = listed?.id === id ? listed : await get(`items/${id}`, { collection: column.collection.name });
    if (start) own.item.start = start;
  } catch (error) {
    own.error = error;
  }
  if (own !== shown) return;
  fill($("#viewer .stage"), own.item && stage(own.item, column.collection.name));
  fill($("#viewer aside"), own.item ? details(column, own.item) : problem(own.error));
  zoom.reset();
  $("#zoom").hidden = !$("#viewer .stage img");
  if (!dialog.open) dialog.showModal();
  const [previous, next] = await Promise.all([at(position - 1), at(position + 1)]);
  if (own !== shown) return;
  [$("#previous").hidden, $("#next").hidden] = [!previous, !next];
  if (!dialog.contains(document.activeElement) || document.activeElement.hidden) $("#close").focus();
}

export function closeViewer() {
  const last = shown;
  shown = null;
  if (!dialog.open) return;
  dialog.close();
  fill($("#viewer .stage")); // Or it would go on playing.
  closedAt = performance.now();
  if (hasAnnotated) setTimeout(announceChange);
  else if (last?.column.element.isConnected) last.column.blocks.focus(last.position);
  hasAnnotated = false;
}

function marks(column, item) {
  const collection = column.collection.name;
  const fault = h("div");
  async function showChanges() {
    hasAnnotated = true;
    const { favourite, hidden, keywords, taken } = await get(`items/${item.id}`, { collection });
    Object.assign(item, { favourite, hidden, keywords, taken });
    if (shown?.item === item) fill($("#viewer aside"), details(column, item));
  }
  const failed = (error) => fill(fault, problem(error));
  const change = (changes) => annotate(collection, [item.id], changes).then(showChanges).catch(failed);
  return [
    h("div.actions", {},
      h("button", { focusKey: "favour", ariaPressed: String(item.favourite), onclick: () => change({ favourite: !item.favourite }) }, t("favour")),
      h("button", { focusKey: "edit", onclick: () => askForAnnotations(collection, [item.id], () => showChanges().catch(failed)) }, t("albumOrDate")),
      h("button", { focusKey: "hide", onclick: () => change({ hidden: !item.hidden }) }, t(item.hidden ? "unhide" : "hide"))),
    fault,
  ];
}

function details(column, item) {
  const { collection } = column;
  const fresh = { ...current(), ...NO_PICTURE, ...CLOSED, q: "", literal: [], add: "", subtract: "" };
  const isText = item.kind === "text";
  const searchWith = (find) => linkTo(isText
    ? { ...fresh, q: item.text.slice(0, 2000), find }
    : { ...fresh, like: item.id, from: collection.name, second: item.start, find });
  const [own, other] = isText ? ["texts", "images"] : [`${item.kind}s`, "texts"];
  const canDownload = session.downloads && !isText && !item.offline && !item.waiting;
  return [
    h("h2", { dir: "auto" }, nameOf(item), verdict(item), nearMark(item)),
    item.near && h("p.key", {}, t("nearKey")),
    h("div.actions", {},
      h("a.button.primary", searchWith(own), t("moreLikeThis")),
      collection[other] && h("a.button", searchWith(other), t(isText ? "findImages" : "findTexts")),
      canDownload && h("a.button", { href: originalOf(item, collection.name), download: "" }, t("download")),
      item.path && h("button", { onclick: ({ target }) => copy(item.path, target, t("copied")) }, t("copyPath"))),
    session.adds_folders && (!isText || item.key) && marks(column, item),
    h("dl", {}, factsOf(column, item).map(([name, value]) => value && [h("dt", {}, name), h("dd", { dir: "auto" }, value)])),
    item.captions.length && [
      h("h3", {}, t("captions")),
      h("ul.captions", {}, item.captions.map((caption) => h("li", { dir: "auto" }, caption))),
    ],
    ["video", "recording"].includes(item.kind) && transcript(item, urlsIn(collection.name)),
    column.parts.length && !item.waiting && item.kind !== "recording" && why(column, item, queryPicture(column.state)),
  ];
}

const factsOf = (column, item) => [
  [t("collection"), column.areSeveral && column.collection.name],
  [t("mode"), column.areSeveral && column.parts.length && t(column.ranking)],
  [t("score"), item.score?.toFixed(3)],
  [t("distance"), column.byCodes && "distance" in item && t("bitsApart", item.distance)],
  [t("matched"), Object.values(item.matched ?? {}).flat().join(" · ")],
  [t("moment"), typeof item.start === "number" && clock(item.start)],
  [t("length"), item.seconds && clock(item.seconds)],
  [t("taken"), item.taken?.replace("T", " ")],
  [t("place"), item.places.join(", ")],
  [t("camera"), item.camera],
  [t("rating"), item.rating && ("★".repeat(Math.max(item.rating, 0)) || t("rejected"))],
  [t("keywords"), item.keywords.join(", ")],
  [t("labels"), item.labels.join(", ")],
  [t("key"), item.key],
  [t("path"), item.path],
  ...Object.entries(item.fields).map(([name, v]) => [name, typeof v === "string" ? v : JSON.stringify(v)]),
];

async function step(by) {
  const own = shown;
  const item = await own?.column.itemAt(own.position + by).catch(() => undefined);
  if (item && own === shown) go({ ...current(), open: item.id, at: own.position + by, start: item.start }, { replace: true });
}

function leave(event) {
  event.preventDefault();
  if (!shown || shown.isLeaving) return;
  shown.isLeaving = true;
  if (history.state?.cameFromHere) history.back();
  else go({ ...current(), ...CLOSED }, { replace: true });
}

$("#previous").onclick = () => step(-1);
$("#next").onclick = () => step(1);
$("#close").onclick = leave;
$("#zoom").onclick = () => zoom.toggle();
pauseOnSpace(dialog);
dialog.onkeydown = (event) => {
  if (event.key === "Escape") leave(event);
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by && !event.altKey && !event.metaKey && !event.target.matches("video, audio")) step(by);
};
dialog.onclose = (event) => !dialog.open && leave(event); // A phone's back gesture.
$("#viewer .stage").onpointerdown = (down) => {
  if (down.pointerType === "mouse" || !down.isPrimary || down.target.matches("audio")) return;
  down.currentTarget.onpointerup = (up) => {
    const [across, upright] = [down.clientX - up.clientX, down.clientY - up.clientY];
    if (!zoom.isZoomed && up.pointerId === down.pointerId && Math.abs(across) > Math.max(SWIPE_PIXELS, Math.abs(upright))) step(Math.sign(across));
  };
};
// The second half of a double click on Close is not meant for what lies beneath.
addEventListener("click", (event) => {
  if (event.detail < 2 || dialog.open || performance.now() - closedAt > DOUBLE_CLICK_MS) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });
