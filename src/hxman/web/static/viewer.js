import { NO_PICTURE, current, go, linkTo } from "./address.js";
import { get } from "./api.js";
import { $, fileName, fill, h } from "./dom.js";
import { altText, picture, problem, verdict } from "./results.js";
import { t } from "./strings.js";
import { why } from "./why.js";

const dialog = $("#viewer");
let shown = null;

export async function openViewer(column, id, queryPicture) {
  const own = (shown = { column });
  if (!column.items.length) await column.more();
  try {
    own.item = column.items.find((item) => item.id === id)
      ?? await get(`items/${id}`, { collection: column.collection.name });
  } catch (error) {
    own.error = error;
  }
  if (own !== shown) return;
  const at = column.items.indexOf(own.item);
  if (at === column.items.length - 1) await column.more();
  if (own !== shown) return;
  $("#previous").hidden = at <= 0;
  $("#next").hidden = at < 0 || at === column.items.length - 1;
  fill($("#viewer .stage"), own.item && stage(own.item));
  fill($("#viewer aside"), own.item ? details(column, own.item, queryPicture) : problem(own.error));
  if (!dialog.open) dialog.showModal();
  if (!dialog.contains(document.activeElement) || document.activeElement.hidden) $("#close").focus();
}

export function closeViewer() {
  const link = shown?.item?.link;
  shown = null;
  if (!dialog.open) return;
  dialog.close();
  if (link?.isConnected) link.focus();
}

function stage(item) {
  if (!item.thumbnail) return h("blockquote", { dir: "auto" }, item.text);
  const large = picture(`${item.thumbnail}&size=large`, item.text ?? altText(item));
  large.style.backgroundImage = `url("${item.thumbnail}")`; // The small one is here already.
  large.onerror = () => large.replaceWith(picture(item.thumbnail, large.alt));
  return large;
}

function details(column, item, queryPicture) {
  const fresh = { ...current(), ...NO_PICTURE, q: "", add: "", subtract: "", open: "", in: "" };
  const searchWith = (find) => linkTo(item.path
    ? { ...fresh, like: item.id, from: column.collection.name, find }
    : { ...fresh, q: item.text.slice(0, 2000), find });
  const [own, other] = item.path ? ["images", "texts"] : ["texts", "images"];
  const facts = [
    [t("score"), item.score?.toFixed(3)],
    [t("matched"), Object.values(item.matched ?? {}).flat().join(" · ")],
    [t("path"), item.path],
    [t("taken"), item.taken?.replace("T", " ")],
    [t("labels"), item.labels.join(", ")],
    ...Object.entries(item.fields).map(([name, v]) => [name, typeof v === "string" ? v : JSON.stringify(v)]),
  ];
  return [
    h("h2", { dir: "auto" }, item.text ?? fileName(item.path), verdict(item)),
    h("div.actions", {},
      h("a.button.primary", searchWith(own), t("moreLikeThis")),
      column.collection[other] && h("a.button", searchWith(other), t(item.path ? "findTexts" : "findImages"))),
    h("dl", {}, facts.map(([name, value]) => value && [h("dt", {}, name), h("dd", {}, value)])),
    item.captions.length && [
      h("h3", {}, t("captions")),
      h("ul.captions", {}, item.captions.map((caption) => h("li", { dir: "auto" }, caption))),
    ],
    column.parts.length && why(column, item, queryPicture),
  ];
}

function step(by) {
  const items = shown.column.items;
  const at = items.indexOf(shown.item);
  if (at >= 0 && items[at + by]) go({ ...current(), open: items[at + by].id }, { replace: true });
}

function leave(event) {
  event.preventDefault();
  if (history.state?.cameFromHere) history.back();
  else go({ ...current(), open: "", in: "" }, { replace: true });
}

$("#previous").onclick = () => step(-1);
$("#next").onclick = () => step(1);
$("#close").onclick = leave;
dialog.onkeydown = (event) => {
  if (event.key === "Escape") leave(event);
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by && !event.altKey && !event.metaKey) step(by);
};
dialog.onclose = (event) => shown && !dialog.open && leave(event); // A phone's back gesture.
