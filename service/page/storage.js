// The work is kept in this browser's IndexedDB, and nowhere else.

import { newPhoto, state, update } from "./state.js";

const STORES = ["files", "photos", "settings"];
let database;
// What this tab has read or written, by store and key. What other tabs add is left alone.
let known = new Map();
let writing = 0;
let hasFailed = false;

const done = (request) => new Promise((resolve, reject) => {
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});

export const isAtRisk = () => state.photos.length > 0 && (hasFailed || writing > 0);

export async function restore() {
  try {
    const opening = indexedDB.open(`coinseg ${location.pathname}`);
    opening.onupgradeneeded = () => STORES.forEach((name) => opening.result.createObjectStore(name, { keyPath: "id" }));
    database = await done(opening);
    const reading = database.transaction(STORES);
    const [files, records, settings] = await Promise.all(STORES.map((name) => done(reading.objectStore(name).getAll())));
    const fileWith = new Map(files.map(({ id, file }) => [id, file]));
    state.photos = records.filter(({ fileId }) => fileWith.has(fileId)).map(({ id, fileId, name, page, size, ...draft }) =>
      newPhoto({ id, fileId, name, page, size, draft, file: fileWith.get(fileId) }));
    for (const { id, value } of settings) state[id] = value;
    state.current = state.photos.find((photo) => photo.id === state.current) ?? state.photos[0] ?? null;
    known = wanted();
  } catch {
    warn();
  }
}

function wanted() {
  const { photos, current, currency, fixed, key } = state;
  const entries = Object.entries({ current: current?.id, currency, fixed, key })
    .filter(([, value]) => value).map(([id, value]) => ["settings", { id, value }]);
  for (const { id, fileId, file, name, page, size, draft: { mask, ...draft } } of photos) {
    entries.push(["files", { id: fileId, file }], ["photos", { id, fileId, name, page, size, ...draft }]);
  }
  return new Map(entries.map(([store, record]) => [`${store} ${record.id}`, { store, record }]));
}

/** Write what differs from what is stored. */
export function keep() {
  if (!database || hasFailed) return;
  const [before, now] = [known, known = wanted()];
  const differs = ([key, { record }]) => Object.keys(record).some((field) => before.get(key)?.record[field] !== record[field]);
  const [changed, gone] = [[...now].filter(differs), [...before].filter(([key]) => !now.has(key))];
  if (!changed.length && !gone.length) return;
  write((store) => {
    for (const [, entry] of changed) store(entry.store).put(entry.record);
    for (const [, entry] of gone) store(entry.store).delete(entry.record.id);
  });
}

export function forget() {
  if (!database) return;
  [known, hasFailed] = [new Map(), false];
  write((store) => STORES.forEach((name) => store(name).clear()));
}

function write(act) {
  try {
    const transaction = database.transaction(STORES, "readwrite");
    act((name) => transaction.objectStore(name));
    writing++;
    transaction.oncomplete = () => writing--;
    transaction.onabort = () => {
      writing--;
      warn();
      update();
    };
    transaction.commit();
  } catch {
    warn();
  }
}

function warn() {
  hasFailed = true;
  state.notice = { text: "This browser cannot store your work. Download it before you leave the page." };
}
