// The page over the stateless service: photos come from the user, and stay in the browser.

import { download } from "./downloads.js";
import { lendScale, setScale } from "./edits.js";
import { actions } from "./input/buttons.js";
import "./input/keys.js";
import "./input/pointer.js";
import { keepUp } from "./jobs.js";
import { add, remove, show } from "./photos.js";
import { loadCurrencies, tasks } from "./service.js";
import { onUpdate, state, update } from "./state.js";
import { forget, isAtRisk, keep, restore } from "./storage.js";
import { $ } from "./view/dom.js";
import { draw } from "./view/draw.js";

let ready = restore().then(() => {
  onUpdate(lendScale, () => keepUp(tasks), keep, draw);
  loadCurrencies();
  update();
});

// The list is read at once, since the browser empties it after the event.
function take([...files]) {
  ready = ready.then(async () => {
    const [copies, unread] = [[], []];
    // Copies, so that the user may move or delete the originals.
    for (const file of files) {
      await file.arrayBuffer().then((bytes) => copies.push(new File([bytes], file.name, file)), () => unread.push(file.name));
    }
    add(copies);
    if (unread.length) update({ notice: { text: `Cannot read ${unread.join(", ")}. Add photos, not folders.` } });
  });
}

Object.assign(actions, {
  pick: ({ input }) => $(input).click(),
  download: ({ outputs, ending, all }) => download(outputs, ending, all ? null : state.current),
  clearScale: () => setScale(false),
  removePhoto: () => remove(state.current),
  clearAll() {
    if (!confirm("Remove every photo, correction and the key from this browser?")) return;
    forget();
    show(null, { photos: [], fixed: null, currency: "", key: "" });
  },
});

for (const input of [$("choose"), $("camera")]) {
  input.onchange = () => {
    take(input.files);
    input.value = "";
  };
}
document.onpaste = (event) => take(event.clipboardData.files);
document.ondragover = (event) => {
  event.preventDefault();
  if (!state.dropping) update({ dropping: true });
};
document.ondragleave = () => update({ dropping: false });
document.ondrop = (event) => {
  event.preventDefault();
  update({ dropping: false });
  take(event.dataTransfer.files);
};

$("currency").onchange = ({ target }) => update({ currency: target.value });
$("fixed").onchange = ({ target }) => update({ fixed: target.checked ? state.current.id : null });
$("key-form").onsubmit = (event) => {
  event.preventDefault();
  const { afterKey } = state;
  update({ key: $("key").value.trim(), locked: false, afterKey: null });
  loadCurrencies();
  afterKey?.();
};
window.onbeforeunload = (event) => {
  if (isAtRisk()) event.preventDefault();
};
