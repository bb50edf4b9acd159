// The three ways to hand the page a picture: choose, paste and drop.
import { $ } from "./dom.js";

const SILENT_MS = 400;

export function onPicture(take) {
  let timer;
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  $("#choose").onclick = () => $("#file").click();
  $("#file").onchange = ({ target }) => {
    if (target.files[0]) take(target.files[0]);
    target.value = "";
  };
  addEventListener("paste", (event) => {
    const [file] = event.clipboardData.files;
    if (!file) return;
    event.preventDefault();
    take(file);
  });
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    $("#drop").hidden = false;
    // A drag may end with no event for the page, so the overlay lasts only while they keep coming.
    clearTimeout(timer);
    timer = setTimeout(() => ($("#drop").hidden = true), SILENT_MS);
  });
  addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    $("#drop").hidden = true;
    take(event.dataTransfer.files[0]);
  });
}
