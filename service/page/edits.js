// Corrections. Each makes a new draft, which is drawn at once and measured afterwards.

import { coinWith, nameKey, newDraft, resultOf, state, update } from "./state.js";

const UNDO_STEPS = 200;

function edit(changes, screen = {}) {
  const photo = state.current;
  photo.past = [...photo.past.slice(-UNDO_STEPS), photo.draft];
  photo.future = [];
  photo.draft = { ...photo.draft, result: null, mask: null, ...changes };
  photo.error = null;
  update({ notice: null, spot: null, ...screen });
}

function travel(from, to) {
  const photo = state.current;
  if (!photo?.[from].length) return;
  photo[to].push(photo.draft);
  photo.draft = photo[from].pop();
  photo.error = null;
  update({ notice: null, chosen: null, spot: null, tool: state.tool?.kind === "add" ? state.tool : null });
}

export const undo = () => travel("past", "future");
export const redo = () => travel("future", "past");

const changed = (id, changes) =>
  state.current.draft.coins.map((coin) => (coin.id === id ? { ...coin, ...changes } : coin));

/** The scale, made to outlive the coin `id` if it rests on that one. */
function scaleWithout(id) {
  const { scale } = state.current.draft;
  if (!scale?.coin || scale.coin !== id) return scale;
  return { pxPerMm: (coinWith(id).diameter_px ?? scale.pixels) / scale.mm, source: "a former coin" };
}

/** Shapes are taps, rough circles or exact outlines. The first takes the place of `replaced`. */
export function addCoins(shapes, replaced, screen) {
  const { coins, scale } = state.current.draft;
  let highest = Math.max(0, ...coins.map((coin) => coin.id));
  const added = shapes.map((shape, index) => ({ id: (!index && replaced) || ++highest, ...shape }));
  const isSplit = shapes.length > 1;
  edit({
    coins: [...coins.filter((coin) => coin.id !== replaced), ...added].sort((a, b) => a.id - b.id),
    // Neither the name nor the diameter of two merged coins is that of one of them.
    ...(isSplit && { names: namesWith(replaced, undefined), scale: scale?.coin === replaced ? false : scale }),
    corrected: true,
  }, { last: added[0].id, ...screen });
}

export function toggleRemoved(id) {
  const coins = changed(id, { removed: !coinWith(id).removed });
  edit({ coins, scale: scaleWithout(id), corrected: true }, { chosen: null, last: id });
}

const namesWith = (id, name) => ({ ...state.current.draft.names, [nameKey(id)]: name });

/** A name, null for none of the currency's, or undefined to leave it to the service. */
export function chooseName(id, name) {
  const coins = changed(id, { name, name_chosen: name !== undefined, name_doubtful: false });
  edit({ coins, names: namesWith(id, name), corrected: true });
}

export function confirmCoin(id) {
  const coin = coinWith(id);
  edit({
    coins: changed(id, { doubtful: false, name_doubtful: false }),
    ...(coin.name_doubtful && { names: namesWith(id, coin.name) }),
    corrected: true,
  }, { chosen: null });
}

export function startAgain() {
  const scale = scaleWithout(state.current.draft.scale?.coin);
  edit({ ...newDraft(), scale }, { chosen: null, tool: null });
}

/** `false` clears the scale, and keeps the photo from borrowing one. */
export function setScale(scale) {
  if (!scale && state.fixed === state.current.id) state.fixed = null;
  edit({ scale, currency: null }, { chosen: null, tool: null });
}

/** With a fixed camera, photos of the same size and no scale of their own get the lender's. */
export function lendScale() {
  const lender = state.fixed && state.photos.find((photo) => photo.id === state.fixed);
  const pxPerMm = lender?.draft.scale && resultOf(lender)?.scale?.px_per_mm;
  if (!pxPerMm) return;
  const sides = (photo) => String(photo.size?.toSorted());
  for (const photo of state.photos) {
    const { scale } = photo.draft;
    const wants = scale === null || (scale?.lender === lender.id && scale.pxPerMm !== pxPerMm);
    if (wants && sides(photo) === sides(lender)) {
      const lent = { pxPerMm, source: lender.name, lender: lender.id };
      photo.draft = { ...photo.draft, scale: lent, result: null, currency: null };
    }
  }
}
