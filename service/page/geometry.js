// Points are [x, y], in the photo's pixels unless a name says screen.

import { state } from "./state.js";

const MOST_SCREEN_PIXELS = 8; // for one of the photo's

export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
export const between = (a, b) => a.map((value, axis) => (value + b[axis]) / 2);
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
export const onPhoto = (point) => point.map((value, axis) => clamp(value, 0, state.current.size[axis]));

const fit = () => Math.min(...state.frame.map((side, axis) => side / state.current.size[axis]));

/** Screen pixels for each of the photo's, and the point at the stage's top left corner. */
export function lens(camera = state.camera) {
  const scale = fit() * (camera?.zoom ?? 1);
  const center = state.current.size.map((side, axis) => {
    const half = Math.min(state.frame[axis] / scale, side) / 2;
    return clamp(camera?.center[axis] ?? 0, half, side - half);
  });
  return { scale, center, corner: center.map((value, axis) => value - state.frame[axis] / scale / 2) };
}

export function toScreen(point) {
  const { scale, corner } = lens();
  return point.map((value, axis) => (value - corner[axis]) * scale);
}

export function toPhoto(screen) {
  const { scale, corner } = lens();
  return screen.map((value, axis) => value / scale + corner[axis]);
}

/** The camera, zoomed by `factor`, that brings what is at the screen point `from` to `to`. */
export function moved(factor, from = state.frame.map((side) => side / 2), to = from) {
  const zoom = clamp((state.camera?.zoom ?? 1) * factor, 1, Math.max(4, MOST_SCREEN_PIXELS / fit()));
  const center = toPhoto(from).map((value, axis) => value - (to[axis] - state.frame[axis] / 2) / (fit() * zoom));
  return { zoom, center };
}

/** A camera that has `point` in sight: the present one if it does. */
export function showing(point) {
  const inSight = toScreen(point).every((value, axis) => value >= 0 && value <= state.frame[axis]);
  return inSight || !state.camera ? state.camera : { ...state.camera, center: point };
}

/** Whether a stroke goes round something, and not across it. */
export function isLoop(stroke) {
  const length = stroke.reduce((sum, point, index) => sum + distance(point, stroke[index - 1] ?? point), 0);
  return length > 2 * distance(stroke[0], stroke.at(-1));
}

export function circleOf(stroke) {
  const ends = [stroke[0], stroke.at(-1)];
  if (!isLoop(stroke)) return { center: between(...ends), diameter_px: distance(...ends) };
  const [least, most] = [Math.min, Math.max].map((pick) =>
    [0, 1].map((axis) => pick(...stroke.map((point) => point[axis]))));
  return { center: between(least, most), diameter_px: (most[0] - least[0] + most[1] - least[1]) / 2 };
}

export function ringOf({ center: [x, y], diameter_px }) {
  const turns = Array.from({ length: 96 }, (_, index) => (index * Math.PI) / 48);
  return turns.map((turn) => [x + (diameter_px / 2) * Math.cos(turn), y + (diameter_px / 2) * Math.sin(turn)]);
}

/** A point deep inside `outline`, which the middle of a crescent is not. */
export function heartOf(outline, [, top, , bottom]) {
  let best = { depth: -1, point: outline[0] };
  for (let row = 1; row < 12; row++) {
    const y = top + ((bottom - top) * row) / 12;
    const crossings = outline.flatMap((a, index) => {
      const b = outline.at(index - 1);
      return a[1] > y === b[1] > y ? [] : [a[0] + ((y - a[1]) / (b[1] - a[1])) * (b[0] - a[0])];
    }).sort((a, b) => a - b);
    for (let index = 0; index < crossings.length; index += 2) {
      const point = [(crossings[index] + crossings[index + 1]) / 2, y];
      const depth = Math.min(...outline.map((corner) => distance(corner, point)));
      if (depth > best.depth) best = { depth, point };
    }
  }
  return best.point;
}

/** The size at which to draw a coin that has only been tapped. */
export function usualDiameter() {
  const { draft, size } = state.current;
  const sizes = (draft.coins ?? []).map((coin) => coin.diameter_px).filter(Boolean).sort((a, b) => a - b);
  return sizes[sizes.length >> 1] ?? Math.min(...size) / 8;
}

/** The coin that comes next from `point`, straight ahead counting for more than near. */
export function nextCoin(coins, point, [right, down]) {
  const cost = ({ center }) => {
    const [x, y] = center.map((value, axis) => value - point[axis]);
    const ahead = x * right + y * down;
    return ahead > 0 ? Math.hypot(x, y) ** 2 / ahead + Math.abs(x * down + y * right) : Infinity;
  };
  return coins.filter((coin) => cost(coin) < Infinity).sort((a, b) => cost(a) - cost(b))[0];
}
