// @ts-check
// A video or a recording that plays from a moment, and its transcript. The shared page uses it too.
import { fill, h } from "./dom.js";
import { clock, t } from "./strings.js";

/** @typedef {{id: number, kind: string, thumbnail: ?string, seconds: ?number}} Playable */
/** @typedef {(route: string, parameters?: Record<string, string>) => string} UrlOf */

const FORMAT = document.createElement("video").canPlayType('video/mp4; codecs="avc1.64001f, mp4a.40.2"') ? "mp4" : "webm";

/**
 * It tries the original if it is given one, and otherwise has the server make a playable copy.
 * @param {Playable} item
 * @param {{start: number, urlOf: UrlOf, original?: string, onFailure: (answer: ?Response) => void}} options
 */
export function player(item, { start, urlOf, original, onFailure }) {
  const isVideo = item.kind === "video";
  const media = /** @type {HTMLVideoElement} */ (h(isVideo ? "video" : "audio", { controls: true, autoplay: true }));
  if (isVideo) Object.assign(media, { poster: item.thumbnail, playsInline: true });
  const status = h("p.preparing", { role: "status", hidden: true });
  let hasAskedForACopy = false;

  async function playACopy() {
    if (hasAskedForACopy) return;
    hasAskedForACopy = true;
    const from = media.currentTime || start;
    media.removeAttribute("src");
    media.load();
    do {
      const answer = await fetch(urlOf(`items/${item.id}/playback`, { format: FORMAT })).catch(() => null);
      if (!answer?.ok) return onFailure(answer);
      const { ready, second } = await answer.json();
      status.hidden = ready;
      status.textContent = t("makingPlayable", item.seconds ? Math.min(Math.round(100 * second / item.seconds), 99) : 0);
      if (!ready) continue;
      media.onerror = () => onFailure(answer);
      media.src = `${urlOf(`items/${item.id}/play`, { format: FORMAT })}#t=${from}`;
      return;
    } while (media.isConnected);
  }

  if (original) {
    media.src = `${original}#t=${start}`;
    media.onerror = playACopy;
    // A browser that knows only the sound's codec plays that, and says nothing.
    media.onloadedmetadata = () => isVideo && !media.videoWidth && playACopy();
  } else {
    playACopy();
  }
  return [media, status];
}

/**
 * A click on a passage seeks to it.
 * @param {Playable} item
 * @param {UrlOf} urlOf
 */
export function transcript(item, urlOf) {
  const section = h("section.transcript");
  /** @param {{start: number, text: string}} passage */
  const row = ({ start, text }) =>
    h("li", {}, h("button", { onclick: () => seek(start) }, h("small", {}, clock(start)), h("span", { dir: "auto" }, text)));
  fetch(urlOf(`items/${item.id}/transcript`))
    .then((answer) => (answer.ok ? answer.json() : []))
    .then((passages) => passages.length && fill(section, h("h3", {}, t("transcript")), h("ol", {}, passages.map(row))))
    .catch(() => {}); // The player says what is wrong.
  return section;
}

const onStage = () => /** @type {?HTMLMediaElement} */ (document.querySelector(".stage :is(video, audio)"));

/** @param {number} second */
function seek(second) {
  const media = onStage();
  if (!media) return;
  media.currentTime = second;
  media.play().catch(() => {});
}

/**
 * Space pauses, wherever the focus is in the full view. Enter still presses a button.
 * @param {HTMLElement} dialog
 */
export function pauseOnSpace(dialog) {
  /** @param {KeyboardEvent} event */
  function handle(event) {
    const media = onStage();
    const isTheirs = event.target instanceof Element && event.target.matches("input, video, audio");
    if (event.key !== " " || !media || isTheirs) return;
    event.preventDefault();
    if (event.type === "keyup" || event.repeat) return;
    if (media.paused) media.play().catch(() => {});
    else media.pause();
  }
  dialog.addEventListener("keydown", handle);
  dialog.addEventListener("keyup", handle); // Firefox presses a button when the key comes up.
}
