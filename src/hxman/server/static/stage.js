// An item at full size: its picture, or its player at the moment that was found.
import { session, urlOf } from "./api.js";
import { fill, h } from "./dom.js";
import { t } from "./strings.js";
import { altText, nameOf, picture } from "./tiles.js";

export const originalOf = (item, collection) => urlOf(`items/${item.id}/original`, { collection });

export function stage(item, collection) {
  const [frame, notice] = [h("div.frame"), h("p.notice", { role: "status", hidden: true })];
  const tell = (key) => notice.hidden && Object.assign(notice, { hidden: false, className: `notice ${key}`, textContent: t(key) });
  const showStill = () => fill(frame, item.thumbnail ? still(item, tell) : h("blockquote", { dir: "auto" }, nameOf(item)));
  const isTimed = item.kind === "video" || item.kind === "recording";
  if (item.offline) tell("driveAway");
  else if (isTimed && !session.downloads) tell("noOriginals");
  else if (isTimed && item.waiting) tell("notIndexedYet");
  if (!isTimed || !notice.hidden) showStill();
  else {
    fill(frame, player(item, originalOf(item, collection), async (source) => {
      showStill();
      const answer = await fetch(source, { headers: { Range: "bytes=0-0" } }).catch(() => null);
      tell(answer?.ok ? "cannotPlay" : refusalOf(item, answer));
    }));
  }
  return [frame, notice];
}

function still(item, tell) {
  const alt = item.text ?? altText(item);
  if (item.offline) return picture(item.thumbnail, alt);
  const large = picture(`${item.thumbnail}&size=large`, alt);
  large.style.backgroundImage = `url("${item.thumbnail}")`; // The small one is here already.
  large.onerror = async () => {
    large.replaceWith(picture(item.thumbnail, alt));
    const answer = await fetch(large.src).catch(() => null); // An image does not tell its status.
    tell(refusalOf(item, answer));
  };
  return large;
}

/** The notice for a file that the server did not give. */
function refusalOf(item, answer) {
  if (answer?.status !== 409) return "fileGone";
  return item.waiting ? "notIndexedYet" : "fileChanged";
}

function player(item, source, onFailure) {
  const isVideo = item.kind === "video";
  return h(isVideo ? "video" : "audio", {
    src: `${source}#t=${item.start ?? 0}`,
    ...(isVideo && { poster: item.thumbnail, playsInline: true }),
    controls: true,
    autoplay: true,
    onerror: () => onFailure(source),
    // A browser that knows only the sound's codec plays that, and says nothing.
    onloadedmetadata: ({ target }) => isVideo && !target.videoWidth && onFailure(source),
  });
}
