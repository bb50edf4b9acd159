// The three ways to hand the page a picture: choose, paste and drop.
import { $ } from "./dom.js";

export function onPicture(take) {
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
  });
  $("#drop").ondragleave = () => ($("#drop").hidden = true);
  addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    $("#drop").hidden = true;
    take(event.dataTransfer.files[0]);
  });
}
