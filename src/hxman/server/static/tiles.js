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

export const problem = (error, retry) =>
  h("div.notice.error", { role: "alert" },
    h("strong", {}, t("failed")),
    h("span", {}, error.message),
    retry && !error.isFinal && h("button", { onclick: retry }, t("retry")));

/** `link` holds the properties of its link. */
export function entry(item, link, { collection, byCodes }) {
  const measure = byCodes ? t("bitsApart", item.distance) : item.score?.toFixed(3);
  const score = "score" in item && h("span.score", { title: t(byCodes ? "distance" : "score") }, measure);
  if (item.kind === "text") return h("a.row", link, h("span.text", { dir: "auto" }, item.text), verdict(item), nearMark(item), score);
  const isTimed = item.kind !== "image";
  return [
    h("a.tile", link,
      item.thumbnail ? picture(item.thumbnail, altText(item)) : sound(item),
      h("span.caption", { ariaHidden: "true" }, h("span", {}, altText(item)), score),
      h("span.badges", {},
        verdict(item),
        nearMark(item),
        byCodes && score && h("span.badge", {}, measure),
        isTimed && h("span.badge", {}, `▶ ${clock(item.start ?? item.seconds ?? 0)}`),
        item.offline && h("span.badge", {}, t("offline")))),
    !item.offline && chooser(item.id, collection.name, altText(item)),
  ];
}

const sound = (item) =>
  h("span.missing", { dir: "auto" }, nameOf(item), h("small", {}, item.matched?.speech?.[0]));
