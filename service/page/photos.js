// The page's state, and keeping each photo's result in step with it.

import * as api from "./api.js";
import { $, draw, drawProgress } from "./view.js";

export const state = {
  photos: [], current: null, chosen: null, view: "outlines", scale: null, currency: "",
  ruler: null, cursor: null, problem: null,
};
let syncing = false;

export function update(changes = {}) {
  Object.assign(state, { problem: null }, changes);
  draw(state);
  sync();
}

export function show(photo) {
  update({ current: photo, chosen: null, ruler: null, cursor: null });
}

export function add(files) {
  const photos = [...files].map((file) => newPhoto(file));
  state.photos.push(...photos);
  if (photos.length) show(photos[0]);
}

function newPhoto(file, page) {
  return { file, page, name: page ? `${file.name}, page ${page}` : file.name, struck: new Set() };
}

const longSide = (photo) => Math.max(photo.result.width, photo.result.height);

function queryFor(photo) {
  const { scale } = state;
  // Pixels a millimetre cannot carry over to a photo of another resolution.
  const fits = scale && photo.result && longSide(photo) === longSide(scale.photo);
  return {
    page: photo.page, exclude: [...photo.struck],
    px_per_mm: fits && scale.pxPerMm, currency: fits && state.currency,
  };
}

const progressOf = (photo) => (share) =>
  drawProgress(`${share < 1 ? "Uploading" : "Working on"} ${photo.name}`, share);
const isStale = (photo) => photo.asked !== JSON.stringify(queryFor(photo));
const lacksMask = (photo) => state.view === "mask" && !photo.mask;

function nextToLoad() {
  const { current } = state;
  if (current && !current.error && (isStale(current) || lacksMask(current))) return current;
  return state.photos.find((photo) => !photo.result && !photo.error);
}

// One request at a time, the photo on show first, until nothing is out of date.
async function sync() {
  if (syncing) return;
  syncing = true;
  for (let photo; (photo = nextToLoad()); draw(state)) {
    try {
      await load(photo);
    } catch (error) {
      fail(photo, error);
    }
  }
  drawProgress(null);
  syncing = false;
}

async function load(photo) {
  const query = queryFor(photo);
  const progress = progressOf(photo);
  progress(0);
  if (!isStale(photo)) {
    photo.mask = URL.createObjectURL(await api.post("mask", photo.file, query, progress));
    return;
  }
  const result = await api.coins(photo.file, query, progress);
  photo.picture ??= await pictureOf(photo, result);
  URL.revokeObjectURL(photo.mask);
  photo.found ??= result.coins;
  Object.assign(photo, { result, mask: null, asked: JSON.stringify(query) });
}

// The file itself where the browser shows it as the service does, else the service's preview.
async function pictureOf(photo, { width, height }) {
  const image = new Image();
  image.src = URL.createObjectURL(photo.file);
  const isJpeg = photo.file.type === "image/jpeg";
  const shows = isJpeg && await image.decode().then(() => true, () => false);
  if (shows && image.naturalWidth === width && image.naturalHeight === height) return image.src;
  URL.revokeObjectURL(image.src);
  return URL.createObjectURL(await api.post("preview", photo.file, { page: photo.page }, progressOf(photo)));
}

function fail(photo, error) {
  if (error.pages) {
    const pages = Array.from({ length: error.pages }, (_, index) => newPhoto(photo.file, index + 1));
    state.photos.splice(state.photos.indexOf(photo), 1, ...pages);
    if (state.current === photo) state.current = pages[0];
    return;
  }
  photo.error = error.message;
  if (error.status === 401) $("key-form").hidden = false;
}

export async function download(route, ending) {
  const photo = state.current;
  try {
    const blob = await api.post(route, photo.file, queryFor(photo), progressOf(photo));
    const link = document.createElement("a");
    link.href = URL.createObjectURL(blob);
    link.download = photo.file.name.replace(/\.\w+$/, "") + (photo.page ? `-${photo.page}` : "") + ending;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  } catch (error) {
    update({ problem: error.message });
  }
  drawProgress(null);
}
