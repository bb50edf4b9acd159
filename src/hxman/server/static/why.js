import { post } from "./api.js";
import { fill, h } from "./dom.js";
import { problem } from "./sheet.js";
import { t } from "./strings.js";

const SETTLE_MS = 150;

/** The two codes, and with an HX_MAN model its attention. `queryPicture` is a URL, if there is one. */
export function why(column, item, queryPicture) {
  const body = h("div", {}, h("div.spinner"));
  const load = async () => {
    if (!body.isConnected) return; // The viewer has moved on.
    try {
      const question = { ...column.query, item: item.id };
      const answer = await post("explain", question);
      fill(body,
        bitStrips(answer.query.bits, answer.item.bits),
        attention(t("queryAttention"), answer.query, queryPicture),
        attention(t("itemAttention"), answer.item, item.thumbnail));
    } catch (error) {
      fill(body, problem(error, load));
    }
  };
  setTimeout(load, SETTLE_MS);
  return h("section.why", {}, h("h3", {}, t("why")), body);
}

function bitStrips(query, item) {
  const columns = [...query].map((bit, at) =>
    h(bit === item[at] ? "span" : "span.differs", {}, h(`i.bit${bit}`), h(`i.bit${item[at]}`)));
  const summary = t("differing", columns.filter((c) => c.className).length, query.length);
  return [
    h("p", {}, summary),
    h("div.bits", { role: "img", ariaLabel: summary, "--across": Math.min(query.length, query.length > 64 ? 64 : 32) }, columns),
    h("p.key", {}, t("bitsKey")),
  ];
}

function attention(title, { regions, words }, pictureUrl) {
  const weights = regions?.flat() ?? words?.filter(([word]) => word).map(([, weight]) => weight);
  if (!weights?.length) return null;
  const [least, most] = [Math.min(...weights), Math.max(...weights)];
  // It is stretched to its own range, so say how wide that is.
  const range = t("attentionRange", ...[least, most].map((w) => (w * (words ?? weights).length).toFixed(2)));
  const stretched = (weight) => (weight - least) / (most - least || 1);
  const shown = regions
    ? heatMap(regions.map((row) => row.map(stretched)), pictureUrl)
    : h("p.words", { dir: "auto" }, words.map(([word, weight]) =>
        word && h("mark", { "--weight": stretched(weight), title: weight.toFixed(3) }, word)));
  return [h("h4", {}, title), shown, h("p.key", {}, range)];
}

function heatMap(heat, pictureUrl) {
  const canvas = h("canvas", { width: heat.length, height: heat.length });
  const colours = heat.flat().flatMap((x) => [255 * x, 190 * x ** 2, 70 * (1 - x), 190 - 90 * x]);
  canvas.getContext("2d").putImageData(new ImageData(Uint8ClampedArray.from(colours), heat.length), 0, 0);
  return h("div.heat", {}, h("img", { src: pictureUrl, alt: t("heatMap") }), canvas);
}
