// Which photos there are, and which one is on show.

import { newPhoto, state, update } from "./state.js";

const PICTURES_KEPT = 8;
const AFRESH = { camera: null, chosen: null, last: null, spot: null, tool: null, notice: null };
let recent = [];

export const titleOf = (photo) => (photo.page ? `${photo.name}, page ${photo.page}` : photo.name);

export function show(photo, changes = {}) {
  if (state.current && state.current !== photo) state.current.sharp = null;
  recent = [photo, ...recent.filter((other) => other !== photo)].filter(Boolean);
  for (const old of recent.splice(PICTURES_KEPT)) old.picture = null;
  update({ current: photo ?? null, ...AFRESH, ...changes });
}

/** The photos that the strip offers. */
export function listed() {
  const wanted = state.review?.filter.trim().toLowerCase();
  return wanted ? state.photos.filter((photo) => photo.name.toLowerCase().includes(wanted)) : state.photos;
}

export function step(by) {
  const photos = listed();
  const next = photos[photos.indexOf(state.current) + by];
  if (next) show(next);
}

const padded = (number) => String(number).padStart(5, "0");

export function add(files) {
  const first = state.photos.length;
  for (const file of files) {
    // Ids sort in the order of arrival, and differ between tabs.
    const id = `${Date.now()}-${padded(state.photos.length)}-${Math.random()}`;
    state.photos.push(newPhoto({ id, fileId: id, file, name: unusedName(file.name) }));
  }
  if (state.photos[first]) show(state.photos[first]);
}

// A phone calls every shot image.jpg, and the spreadsheet must tell them apart.
function unusedName(name) {
  let unused = name;
  for (let copy = 2; state.photos.some((photo) => photo.name === unused); copy++) {
    unused = name.replace(/(\.\w+)?$/, ` (${copy})$1`);
  }
  return unused;
}

export function splitIntoPages(photo, count) {
  const { id, fileId, file, name } = photo;
  if (!state.photos.includes(photo)) return;
  const pages = Array.from({ length: count }, (_, index) =>
    newPhoto({ id: `${id} ${padded(index)}`, fileId, file, name, page: index + 1 }));
  state.photos.splice(state.photos.indexOf(photo), 1, ...pages);
  if (state.current === photo) state.current = pages[0];
}

export function remove(photo) {
  const index = state.photos.indexOf(photo);
  state.photos.splice(index, 1);
  const act = () => {
    state.photos.splice(index, 0, photo);
    show(photo);
  };
  const notice = { text: `Removed ${titleOf(photo)}.`, label: "Bring it back", act, calm: true };
  show(state.photos[index] ?? state.photos.at(-1), { notice });
}
