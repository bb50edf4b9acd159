// An item at full size: its picture, or its player at the moment that was found.
import { session, urlOf } from "./api.js";
import { fill, h } from "./dom.js";
import { player } from "./player.js";
import { t } from "./strings.js";
import { altText, nameOf, picture } from "./tiles.js";

// A browser may play these as they are. With another container it often lacks the sound's codec.
const PLAYED_AS_THEY_ARE = /\.(mp4|m4v|webm|mp3|m4a|ogg|opus|flac|wav)$/i;
const SHOWN_AS_THEY_ARE = /\.(jpe?g|png|webp)$/i;

export const originalOf = (item, collection) => urlOf(`items/${item.id}/original`, { collection });

export const urlsIn = (collection) => (route, parameters) => urlOf(route, { ...parameters, collection });

export function stage(item, collection) {
  const [frame, notice] = [h("div.frame"), h("p.notice", { role: "status", hidden: true })];
  const tell = (key) => notice.hidden && Object.assign(notice, { hidden: false, className: `notice ${key}`, textContent: t(key) });
  const originalIf = (names) => (session.downloads && !item.waiting && names.test(item.path) ? originalOf(item, collection) : undefined);
  const showStill = () =>
    fill(frame, item.thumbnail ? still(item, tell, originalIf(SHOWN_AS_THEY_ARE)) : h("blockquote", { dir: "auto" }, nameOf(item)));
  const isTimed = item.kind === "video" || item.kind === "recording";
  if (item.offline) tell("driveAway");
  else if (isTimed && item.waiting) tell("notIndexedYet");
  if (!isTimed || !notice.hidden) showStill();
  else {
    const onFailure = (answer) => {
      tell(answer?.ok ? "cannotPlay" : refusalOf(item, answer));
      showStill();
    };
    fill(frame, player(item, { start: item.start ?? 0, urlOf: urlsIn(collection), original: originalIf(PLAYED_AS_THEY_ARE), onFailure }));
  }
  return [frame, notice];
}

/** `original` is shown in its place once it is zoomed. */
function still(item, tell, original) {
  const alt = item.text ?? altText(item);
  if (item.offline) return picture(item.thumbnail, alt);
  const large = picture(`${item.thumbnail}&size=large`, alt);
  large.style.backgroundImage = `url("${item.thumbnail}")`; // The small one is here already.
  if (original) large.dataset.original = original;
  large.onerror = async () => {
    large.replaceWith(picture(item.thumbnail, alt));
    const answer = await fetch(large.src).catch(() => null); // An image does not tell its status.
    if (!answer?.ok) tell(refusalOf(item, answer));
  };
  return large;
}

/** The notice for a file that the server did not give. */
function refusalOf(item, answer) {
  if (!answer) return "unreachable";
  if (answer.status === 409) return item.waiting ? "notIndexedYet" : "fileChanged";
  return { 401: "signedOut", 404: "fileGone" }[answer.status] ?? "notNow";
}
