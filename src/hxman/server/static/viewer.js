// The full view. The address says which item it shows, and at which position of its list.
import { CLOSED, NO_PICTURE, current, go, linkTo, queryPicture } from "./address.js";
import { get, session } from "./api.js";
import { $, fill, h } from "./dom.js";
import { originalOf, stage } from "./stage.js";
import { clock, t } from "./strings.js";
import { nameOf, nearMark, problem, verdict } from "./tiles.js";
import { why } from "./why.js";

const SWIPE_PIXELS = 50;
const DOUBLE_CLICK_MS = 600;

const dialog = $("#viewer");
let shown = null;
let closedAt = -Infinity;

export async function openViewer(column, id, position) {
  const own = (shown = { column, position });
  const at = (place) => column.itemAt(place).catch(() => undefined);
  const listed = await at(position);
  try {
    own.item = listed?.id === id ? listed : await get(`items/${id}`, { collection: column.collection.name });
  } catch (error) {
    own.error = error;
  }
  if (own !== shown) return;
  fill($("#viewer .stage"), own.item && stage(own.item, column.collection.name));
  fill($("#viewer aside"), own.item ? details(column, own.item) : problem(own.error));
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
  if (last?.column.element.isConnected) last.column.blocks.focus(last.position);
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
      item.path && h("button", { onclick: ({ target }) => copy(item.path, target) }, t("copyPath"))),
    h("dl", {}, factsOf(column, item).map(([name, value]) => value && [h("dt", {}, name), h("dd", { dir: "auto" }, value)])),
    item.captions.length && [
      h("h3", {}, t("captions")),
      h("ul.captions", {}, item.captions.map((caption) => h("li", { dir: "auto" }, caption))),
    ],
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
  [t("keywords"), item.keywords.join(", ")],
  [t("labels"), item.labels.join(", ")],
  [t("key"), item.key],
  [t("path"), item.path],
  ...Object.entries(item.fields).map(([name, v]) => [name, typeof v === "string" ? v : JSON.stringify(v)]),
];

async function copy(text, button) {
  try {
    await navigator.clipboard.writeText(text);
  } catch { // Over plain HTTP, a page has only the old way.
    const field = dialog.appendChild(h("input", { value: text }));
    field.select();
    document.execCommand("copy");
    field.remove();
    button.focus();
  }
  button.textContent = t("copied");
}

async function step(by) {
  const own = shown;
  const item = await own?.column.itemAt(own.position + by).catch(() => undefined);
  if (item && own === shown) go({ ...current(), open: item.id, at: own.position + by }, { replace: true });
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
dialog.onkeydown = (event) => {
  if (event.key === "Escape") leave(event);
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by && !event.altKey && !event.metaKey && !event.target.matches("video, audio")) step(by);
};
dialog.onclose = (event) => !dialog.open && leave(event); // A phone's back gesture.
$("#viewer .stage").onpointerdown = (down) => {
  if (down.pointerType === "mouse" || !down.isPrimary) return;
  down.currentTarget.onpointerup = (up) => {
    const [across, upright] = [down.clientX - up.clientX, down.clientY - up.clientY];
    if (up.pointerId === down.pointerId && Math.abs(across) > Math.max(SWIPE_PIXELS, Math.abs(upright))) step(Math.sign(across));
  };
};
// The second half of a double click on Close is not meant for what lies beneath.
addEventListener("click", (event) => {
  if (event.detail < 2 || dialog.open || performance.now() - closedAt > DOUBLE_CLICK_MS) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });
