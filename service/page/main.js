// What each click, key, drop and paste does.

import { useKey } from "./api.js";
import { add, download, show, state, update } from "./photos.js";
import { $ } from "./view.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

for (const id of ["choose", "camera"]) {
  $(`${id}-button`).onclick = () => $(id).click();
  $(id).onchange = () => {
    add($(id).files);
    $(id).value = "";
  };
}
document.onpaste = (event) => add(event.clipboardData.files);
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dropping");
};
document.ondragleave = () => document.body.classList.remove("dropping");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dropping");
  add(event.dataTransfer.files);
};

$("photos").onclick = (event) => {
  const photo = state.photos[[...$("photos").children].indexOf(event.target.closest("button"))];
  if (photo) show(Object.assign(photo, { error: null })); // choosing a failed photo tries it again
};
$("views").onchange = (event) => update({ view: event.target.value });
$("currency").onchange = (event) => update({ currency: event.target.value });
$("clear-scale").onclick = () => update({ scale: null });
for (const button of document.querySelectorAll("[data-route]")) {
  button.onclick = () => download(button.dataset.route, button.dataset.ending);
}

$("key-form").onsubmit = (event) => {
  event.preventDefault();
  useKey($("key").value.trim());
  $("key-form").hidden = true;
  for (const photo of state.photos) photo.error = null;
  update();
};

const coinAt = (event) => Number(event.target.closest("[data-coin]")?.dataset.coin) || null;

$("rows").onclick = (event) => {
  const id = coinAt(event);
  if (event.target.dataset.key?.startsWith("strike")) {
    if (!state.current.struck.delete(id)) state.current.struck.add(id);
    return update();
  }
  update({ chosen: id === state.chosen ? null : id, ruler: null, cursor: null });
  if (event.detail === 0) $("millimetres").focus();
};

$("drawing").onclick = (event) => {
  if (!state.ruler) return update({ chosen: coinAt(event) });
  const toPhoto = $("drawing").getScreenCTM().inverse();
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toPhoto);
  mark([x, y]);
};

$("ruler").onclick = (event) => {
  const { width, height } = state.current.result;
  const byKeyboard = event.detail === 0 && !state.ruler;
  update({ ruler: state.ruler ? null : [], chosen: null, cursor: byKeyboard ? [width / 2, height / 2] : null });
  if (state.ruler) $("drawing").focus();
};

$("drawing").onkeydown = (event) => {
  if (!state.ruler) return;
  const { width, height } = state.current.result;
  const cursor = state.cursor ?? [width / 2, height / 2];
  if (event.key in ARROWS) {
    const step = width / (event.shiftKey ? 50 : 1000);
    update({ cursor: cursor.map((value, axis) => value + ARROWS[event.key][axis] * step) });
  } else if (event.key === "Enter") mark(cursor);
  else if (event.key === "Escape") update({ ruler: null, cursor: null });
  else return;
  event.preventDefault();
};

function mark(point) {
  const ruler = state.ruler.length === 1 ? [...state.ruler, point] : [point];
  update({ ruler, cursor: ruler.length === 2 ? null : state.cursor });
  if (ruler.length === 2) $("millimetres").focus();
}

$("scale-form").onsubmit = (event) => {
  event.preventDefault();
  const { current: photo, ruler, chosen } = state;
  const millimetres = Number($("millimetres").value.replace(",", ".").replace(/mm\s*$/i, ""));
  const pixels = ruler
    ? Math.hypot(ruler[0][0] - ruler[1][0], ruler[0][1] - ruler[1][1])
    : photo.found.find((coin) => coin.id === chosen).diameter_px;
  if (!(millimetres > 0)) return update({ problem: "Type the length in millimetres, such as 23.25." });
  if (pixels < 5) return update({ problem: "The two marks are too close together." });
  const source = `${ruler ? "a ruler" : `coin ${chosen}`} (${millimetres} mm)`;
  $("millimetres").value = "";
  update({ scale: { pxPerMm: pixels / millimetres, source, photo }, ruler: null, chosen: null });
  $("currency").focus();
};
