// The page's one state. Everything on screen, in storage and on the wire is derived from it.

export const state = {
  photos: [],
  current: null,
  currencies: {},
  currency: "",
  fixed: null, // the id of the photo whose scale the others borrow
  key: "",
  locked: false, // the service wants a key, or another one
  afterKey: null, // the download that waits for it
  dropping: false,
  review: null, // { name, filter } over a results folder
  jobs: [], // the requests under way
  notice: null, // { text, label, act, calm }
  view: "outlines",
  frame: [1, 1], // the stage's size on screen
  camera: null, // { zoom, center }; null fits the photo
  chosen: null, // a coin's id
  last: null, // where the arrow keys go on from
  spot: null, // a tap on bare ground
  tool: null, // { kind, coin, marks, stroke, marker }
  snap: true,
};

/**
 * A draft is what the user wants of a photo, and each edit makes a new one. The service's answer
 * is filed in the draft that it was asked about, so it can never be shown for another.
 */
export function newDraft() {
  return { coins: null, names: {}, scale: null, corrected: false, currency: null, result: null };
}

export function newPhoto(fields) {
  return { size: null, draft: newDraft(), past: [], future: [], error: null, ...fields };
}

const listeners = [];
export const onUpdate = (...more) => listeners.push(...more);

export function update(changes = {}) {
  Object.assign(state, changes);
  for (const listener of listeners) listener();
}

export const present = (draft) => draft.coins?.filter((coin) => !coin.removed) ?? [];
export const resultOf = ({ draft }) => (draft.currency === state.currency ? draft.result : null);
export const coinWith = (id) => state.current?.draft.coins?.find((coin) => coin.id === id);
export const isDoubtful = (coin) => !coin.removed && Boolean(coin.doubtful || coin.name_doubtful);
export const nameKey = (id) => `${id} ${state.currency}`; // a chosen name holds in one currency
export const namesOnOffer = () =>
  state.current.names ?? state.currencies[state.currency]?.coins.map(({ name }) => name) ?? [];

// In a review, a tick is for the draft that was seen, and `saved` is what the folder holds.
export const isAccepted = (photo) => photo.ticked === photo.draft;
export const isUnsaved = (photo) =>
  Boolean(photo.saved) && (photo.saved.draft !== photo.draft || photo.saved.accepted !== isAccepted(photo));

/** The coins as the service takes them, or null to have it find them. */
export function given(draft) {
  return draft.coins && present(draft).map((coin) => {
    const { id, outline, holes, other_pieces, score, doubtful, center, diameter_px, sketch } = coin;
    const shape = outline ? { outline, holes, other_pieces, score, doubtful } : { center, diameter_px, sketch };
    const name = draft.names[nameKey(id)];
    return { id, ...shape, name, name_chosen: name !== undefined };
  });
}

export function fileAnswer(photo, draft, { coins, ...result }, currency) {
  const before = new Map(draft.coins?.map((coin) => [coin.id, coin]));
  for (const coin of coins) {
    // Drafts share the outlines that stay, so a long history costs little memory or drawing.
    const old = before.get(coin.id)?.outline;
    if (String(old) === String(coin.outline)) coin.outline = old;
  }
  const removed = draft.coins?.filter((coin) => coin.removed) ?? [];
  Object.assign(draft, { coins: [...coins, ...removed].sort((a, b) => a.id - b.id), result, currency });
  photo.size = [result.width, result.height];
}
