// Choosing coins, and what marks on the photo mean. Touch, mouse and keyboard all end here.

import { addCoins, setScale } from "./edits.js";
import { circleOf, distance, isLoop, lens, onPhoto, ringOf, showing, usualDiameter } from "./geometry.js";
import { coinWith, isDoubtful, state, update } from "./state.js";

const LEAST_PIXELS = 5; // of a coin, or between a ruler's marks
const MILLIMETRES = [0.5, 5000];

export function choose(id) {
  const coin = coinWith(id);
  if (!coin) return update({ chosen: null, spot: null, tool: null });
  update({ chosen: id, last: id, spot: null, tool: null, camera: showing(coin.center) });
}

export function chooseNextDoubtful() {
  const doubtful = state.current.draft.coins?.filter(isDoubtful) ?? [];
  choose((doubtful.find((coin) => coin.id > state.last) ?? doubtful[0])?.id);
}

/** `kind` is add, ruler, or for the chosen coin redraw or split. The keyboard gets a marker. */
export function takeTool(kind, byKeyboard) {
  const coin = ["redraw", "split"].includes(kind) ? coinWith(state.chosen) : null;
  if (coin === undefined || coin?.removed || !state.current.draft.coins) return;
  if (state.tool?.kind === kind) return update({ tool: null });
  const marker = byKeyboard ? { center: onPhoto(coin?.center ?? lens().center) } : null;
  update({ tool: { kind, coin: coin?.id, marks: [], marker }, chosen: null, spot: null, notice: null });
}

export const alterTool = (changes, more) => update({ tool: { ...state.tool, ...changes }, ...more });

export function moveMarker(screenShift) {
  const { scale, center: middle } = lens();
  const marker = state.tool.marker ?? { center: middle };
  const center = onPhoto(marker.center.map((value, axis) => value + screenShift[axis] / scale));
  alterTool({ marker: { ...marker, center } }, { camera: showing(center) });
}

export function resizeMarker(factor) {
  const { marker, kind } = state.tool ?? {};
  if (!marker || kind === "ruler") return;
  const diameter_px = Math.min((marker.diameter_px ?? usualDiameter()) * factor, Math.max(...state.current.size));
  alterTool({ marker: { ...marker, diameter_px } });
}

/** `shape` is a tap, { center }, or a circle, which has `diameter_px` too. */
export function mark(shape) {
  const { kind, coin, marks } = state.tool;
  if (kind === "ruler") return alterTool({ marks: [...(marks.length === 1 ? marks : []), shape], stroke: null });
  if (!(shape.diameter_px >= LEAST_PIXELS)) shape = { center: shape.center };
  else if (!state.snap) shape = { outline: ringOf(shape), ...shape };
  if (kind === "split" && !marks.length) return alterTool({ marks: [shape], stroke: null });
  addCoins([...marks, shape], coin, { tool: kind === "add" ? { ...state.tool, stroke: null } : null });
}

export function markStroke(stroke) {
  if (state.tool.kind === "ruler") {
    return alterTool({ marks: [{ center: stroke[0] }, { center: stroke.at(-1) }], stroke: null });
  }
  mark({ ...circleOf(stroke), ...(isLoop(stroke) && { [state.snap ? "sketch" : "outline"]: stroke }) });
}

/** Take `text` as the length between the ruler's marks, or else the chosen coin's diameter. */
export function measureBy(text) {
  const mm = Number(text.replace(",", ".").replace(/mm\s*$/i, ""));
  const marks = state.tool?.marks.map((each) => each.center);
  const pixels = marks ? distance(...marks) : coinWith(state.chosen).diameter_px;
  const refuse = (why) => update({ notice: { text: why } });
  if (!(mm >= MILLIMETRES[0] && mm <= MILLIMETRES[1])) return refuse("Type the length in millimetres, such as 23.25.");
  if (marks && pixels < LEAST_PIXELS) return refuse("The two marks are too close together. Mark them again.");
  setScale(marks
    ? { pxPerMm: pixels / mm, source: `a ruler (${mm}\u00a0mm)` }
    : { coin: state.chosen, mm, pixels, source: `coin ${state.chosen} (${mm}\u00a0mm)` });
}
