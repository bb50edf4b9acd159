// @ts-check
// What a shared link shows: its items by date. The token is in the fragment, which no server logs.
import { $, fill, h } from "./dom.js";
import { pauseOnSpace, player, transcript } from "./player.js";
import { clock, monthName, t, translatePage } from "./strings.js";
import { Zoom } from "./zoom.js";

/** @typedef {import("./player.js").Playable & {title: ?string, taken: ?string}} Item */

const AT_ONCE = 96;
const token = location.hash.slice(1);
const zoom = new Zoom($(".stage"));
/** @type {Item[]} */
const items = [];
/** @type {{month: string, offset: number}[]} */
let unloaded = [];
let position = 0;
let loading = Promise.resolve();

/** @type {import("./player.js").UrlOf} */
const urlOf = (route, parameters = {}) => `api/${route}?${new URLSearchParams({ ...parameters, token })}`;

/** @type {(...asked: Parameters<typeof urlOf>) => Promise<ReturnType<typeof JSON.parse>>} */
async function get(route, parameters) {
  const answer = await fetch(urlOf(route, parameters)).catch(() => null);
  if (answer?.ok) return answer.json();
  throw new Error(reasonOf(answer));
}

/** @param {?Response} answer */
function reasonOf(answer) {
  if (!answer) return t("unreachable");
  return answer.status === 401 ? t("linkEnded") : t("unavailable");
}

/** @param {Error} error */
function tell(error) {
  $("#status").textContent = error.message;
  $("#status").className = "notice";
}

async function start() {
  if (!token.startsWith("hxv")) throw new Error(t("linkEnded"));
  /** @type {[{name: ?string}, {value: string, count: number}[]]} */
  const [{ name }, months] = await Promise.all([get("shared"), get("months")]);
  document.title = $("h1").textContent = name || t("sharedWithYou");
  $("#status").textContent = t("counted", months.reduce((sum, { count }) => sum + count, 0), "item");
  unloaded = months.flatMap(({ value, count }) =>
    Array.from({ length: Math.ceil(count / AT_ONCE) }, (_, n) => ({ month: value, offset: n * AT_ONCE })));
  await more();
}

/** One request follows another, so the items stay in order. */
function more() {
  loading = loading.then(async () => {
    const wanted = items.length + AT_ONCE;
    while (unloaded.length && items.length < wanted) {
      const [{ month, offset }] = unloaded;
      /** @type {Item[]} */
      const found = await get(`months/${month}`, { offset: String(offset), k: String(AT_ONCE) });
      unloaded.shift();
      if (!offset) $("#items").append(h("h2", {}, month === "undated" ? t("undated") : monthName(month)));
      for (const item of found) $("#items").append(tile(item, items.push(item) - 1));
    }
    $("#more").hidden = !unloaded.length;
  }).catch(tell);
  return loading;
}

/**
 * @param {Item} item
 * @param {number} at
 */
function tile(item, at) {
  const label = item.title ?? t("numbered", at + 1);
  return h("button.tile", { onclick: () => open(at) },
    item.thumbnail ? h("img", { src: item.thumbnail, alt: label, loading: "lazy" }) : label,
    item.kind !== "image" && h("span.badge", {}, `▶ ${clock(item.seconds ?? 0)}`));
}

/** @param {number} at */
async function open(at) {
  if (at >= items.length) await more();
  const item = items[at];
  if (!item) return;
  position = at;
  const frame = h("div.frame");
  /** @param {?Response} answer */
  const onFailure = (answer) => fill(frame, h("p.notice", { role: "status" }, reasonOf(answer)));
  const source = `${item.thumbnail}&size=large`;
  const onerror = async () => onFailure(await fetch(source).catch(() => null));
  const isTimed = item.kind !== "image";
  fill(frame, isTimed ? player(item, { start: 0, urlOf, onFailure }) : h("img", { src: source, alt: item.title ?? "", onerror }));
  fill($(".stage"), frame);
  zoom.reset();
  fill($("aside"), h("h2", { dir: "auto" }, item.title), h("p", {}, item.taken?.replace("T", " ")), isTimed && transcript(item, urlOf));
  $("#previous").hidden = at === 0;
  $("#next").hidden = at === items.length - 1 && !unloaded.length;
  if (!$("#viewer").open) {
    history.pushState({ isViewing: true }, ""); // So that Back closes it.
    $("#viewer").showModal();
  }
  if (!$("#viewer :focus:not([hidden])")) $("#close").focus();
}

$("#previous").onclick = () => open(position - 1);
$("#next").onclick = () => open(position + 1);
$("#close").onclick = () => $("#viewer").close();
$("#viewer").onclose = () => {
  fill($(".stage")); // Or it would go on playing.
  if (history.state?.isViewing) history.back();
};
addEventListener("popstate", () => $("#viewer").close());
$("#viewer").onkeydown = (/** @type {KeyboardEvent} */ event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step && !(event.target instanceof HTMLMediaElement)) open(position + step);
};
pauseOnSpace($("#viewer"));
$("#more").onclick = more;
new IntersectionObserver((changes) => changes.at(-1)?.isIntersecting && more(), { rootMargin: "600px" }).observe($("#more"));
addEventListener("hashchange", () => location.reload());
translatePage();
start().catch(tell);
