// One item in a list.
import { fileName, h } from "./dom.js";
import { chooser } from "./selection.js";
import { clock, t } from "./strings.js";

export const nameOf = (item) => item.text ?? (item.path ? fileName(item.path) : item.key);
export const altText = (item) => item.captions[0] ?? nameOf(item);

export const verdict = ({ right }) =>
  typeof right === "boolean" &&
  h(`span.verdict.${right ? "right" : "wrong"}`, {}, `${right ? "✓" : "✕"} ${t(right ? "right" : "wrong")}`);

/** The item has a number like the one asked for, and must not be taken for the match. */
export const nearMark = ({ near }) => near && h("span.verdict.near", { title: t("nearKey") }, `≈ ${t("near")}`);

export function picture(source, alt) {
  const onerror = (event) => event.target.replaceWith(h("span.missing", {}, alt, h("small", {}, t("unavailable"))));
  return h("img", { loading: "lazy", decoding: "async", src: source, alt, onerror });
}

const PRICE = /price|preis|prix|precio|价/i;

/** A product's title and price are always shown, where a photo's name shows only under the pointer. */
function productCaption({ key, title, fields }, score) {
  const price = Object.entries(fields).find(([name, value]) => PRICE.test(name) && value !== "" && value !== null)?.[1];
  const isProduct = price !== undefined || Boolean(key && title);
  return isProduct && h("span.caption.product", {}, h("span", { dir: "auto" }, title ?? key), price === undefined ? score : h("b", {}, String(price)));
}

/** `link` holds the properties of its link. */
export function entry(item, position, link, column) {
  const { byCodes } = column;
  const measure = byCodes ? t("bitsApart", item.distance) : item.score?.toFixed(3);
  const score = "score" in item && h("span.score", { title: t(byCodes ? "distance" : "score") }, measure);
  if (item.kind === "text") return h("a.row", link, h("span.text", { dir: "auto" }, item.text), verdict(item), nearMark(item), score);
  const isTimed = item.kind !== "image";
  return [
    h("a.tile", link,
      item.thumbnail ? picture(item.thumbnail, altText(item)) : sound(item),
      productCaption(item, score) || h("span.caption", { ariaHidden: "true" }, h("span", {}, altText(item)), score),
      h("span.badges", {},
        verdict(item),
        nearMark(item),
        byCodes && score && h("span.badge", {}, measure),
        isTimed && h("span.badge", {}, `▶ ${clock(item.start ?? item.seconds ?? 0)}`),
        item.favourite && h("span.badge", { role: "img", ariaLabel: t("favour") }, "♥"),
        item.offline && h("span.badge.offline", { itemId: item.id, collection: column.collection.name }, t("offline")))),
    chooser(item.id, position, column, altText(item)),
  ];
}

const sound = (item) =>
  h("span.missing", { dir: "auto" }, nameOf(item), h("small", {}, item.matched?.speech?.[0]));
