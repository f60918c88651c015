// Fingers, pens and the mouse on the photo: tap, draw, drag and pinch.

import { between, distance, moved, onPhoto, toPhoto } from "../geometry.js";
import { state, update } from "../state.js";
import { alterTool, choose, mark, markStroke } from "../tools.js";
import { $ } from "../view/dom.js";

const SLOP = 8; // screen pixels that a tap may wander
const stage = $("stage");
const pointers = new Map();
let press = null; // { start, coin, isDrag, mayDraw }

function placeOf({ clientX, clientY }) {
  const { left, top } = stage.getBoundingClientRect();
  return [clientX - left, clientY - top];
}

stage.onpointerdown = (event) => {
  if (!state.current?.size || event.button > 1) return;
  if (event.isPrimary) pointers.clear();
  stage.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, placeOf(event));
  const isAlone = pointers.size === 1 && event.button === 0;
  const coin = Number(event.target.closest("[data-coin]")?.dataset.coin);
  press = { start: placeOf(event), coin, isDrag: !isAlone, mayDraw: isAlone };
  if (state.tool?.stroke) alterTool({ stroke: null }); // a second finger makes it a pinch
};

stage.onpointermove = (event) => {
  if (!pointers.has(event.pointerId)) return;
  const [before, place] = [[...pointers.values()], placeOf(event)];
  press.isDrag ||= distance(place, press.start) > SLOP;
  if (!press.isDrag) return;
  pointers.set(event.pointerId, place);
  const now = [...pointers.values()];
  if (now.length > 1) {
    const factor = distance(now[0], now[1]) / distance(before[0], before[1]) || 1;
    update({ camera: moved(factor, between(before[0], before[1]), between(now[0], now[1])) });
  } else if (state.tool && press.mayDraw) {
    const stroke = state.tool.stroke ?? [onPhoto(toPhoto(press.start))];
    alterTool({ stroke: [...stroke, onPhoto(toPhoto(place))], marker: null });
  } else update({ camera: moved(1, before[0], place) });
};

stage.onpointerup = (event) => {
  if (pointers.delete(event.pointerId) && state.tool?.stroke) markStroke(state.tool.stroke);
};

stage.onpointercancel = () => {
  press = null;
  pointers.clear();
  if (state.tool) alterTool({ stroke: null });
};

// A tap waits for its click, which would otherwise land on the card that the tap opens.
stage.onclick = (event) => {
  if (!press || press.isDrag || !state.current.draft.coins) return;
  const point = toPhoto(press.start);
  const isOnPhoto = distance(point, onPhoto(point)) === 0;
  if (state.tool) {
    if (isOnPhoto && (event.detail < 2 || state.tool.kind !== "add")) mark({ center: point });
  } else if (press.coin || state.chosen || state.spot || !isOnPhoto) choose(press.coin);
  else update({ spot: point });
};

stage.addEventListener("wheel", (event) => {
  if (!state.current?.size) return;
  event.preventDefault();
  // A touchpad's pinch comes as small turns with Ctrl held.
  const turn = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
  update({ camera: moved(2 ** Math.max(-1, Math.min(1, -turn / 300)), placeOf(event)) });
}, { passive: false });

new ResizeObserver(([{ contentRect: { width, height } }]) => {
  if (width && height) update({ frame: [width, height] });
}).observe(stage);
