// What the page asks of the stateless service. All measuring happens there.

import { json, perform, request, wantsSharp } from "./jobs.js";
import { splitIntoPages } from "./photos.js";
import { fileAnswer, given, resultOf, state, update } from "./state.js";

function post(job, route, photo, query, coins) {
  const form = new FormData();
  form.append("image", photo.file, photo.name);
  if (coins) form.append("coins", JSON.stringify(coins));
  const set = Object.entries({ page: photo.page, ...query }).filter(([, value]) => value);
  return request(job, "POST", `v1/${route}?${new URLSearchParams(set)}`, form);
}

/** The screen and every download come from this one request, on different routes. */
export function ask(job, route, photo, more) {
  const { scale } = photo.draft;
  const query = { currency: state.currency, px_per_mm: scale?.pxPerMm, reference: scale?.coin, reference_mm: scale?.mm };
  return post(job, route, photo, { ...query, ...more }, given(photo.draft));
}

const measure = {
  verb: "Measuring",
  isNeeded: (photo) => !resultOf(photo),
  async run(photo, job) {
    const [{ draft }, { currency }] = [photo, state];
    try {
      fileAnswer(photo, draft, await json(await ask(job, "coins", photo)), currency);
    } catch (error) {
      if (error.pages) splitIntoPages(photo, error.pages);
      else if (draft === photo.draft) throw error; // else the user has moved on already
    }
  },
};

// The file itself where the browser shows it as the service reads it, else the service's preview.
const picture = {
  verb: "Opening",
  isNeeded: (photo, isOnShow) => isOnShow && (photo.picture
    ? photo.picture === photo.file && String(photo.sizeInBrowser) !== String(photo.size)
    : photo.draft.coins || (photo.file.type === "image/jpeg" && !photo.sizeInBrowser)),
  async run(photo, job) {
    if (photo.file.type === "image/jpeg") photo.sizeInBrowser ??= await sizeInBrowser(photo.file);
    if (photo.sizeInBrowser?.length) photo.size ??= photo.sizeInBrowser;
    if (photo.size && String(photo.sizeInBrowser) === String(photo.size)) photo.picture = photo.file;
    else if (photo.size) photo.picture = await post(job, "preview", photo, {}, []);
  },
};

function sizeInBrowser(file) {
  const image = new Image();
  return new Promise((resolve) => {
    image.onload = () => resolve([image.naturalWidth, image.naturalHeight]);
    image.onerror = () => resolve([]);
    image.src = URL.createObjectURL(file);
  }).finally(() => URL.revokeObjectURL(image.src));
}

const sharp = {
  verb: "Sharpening",
  isNeeded: (photo, isOnShow) => isOnShow && photo.picture !== photo.file && wantsSharp(photo),
  async run(photo, job) {
    photo.sharp = await post(job, "overlay", photo, {}, []); // with no coins, the plain photo
  },
};

const mask = {
  verb: "Painting",
  isNeeded: (photo, isOnShow) => isOnShow && state.view === "mask" && resultOf(photo) && !photo.draft.mask,
  async run(photo, job) {
    const { draft } = photo;
    draft.mask = await post(job, "mask", photo, {}, given(draft));
  },
};

export const tasks = [measure, picture, sharp, mask];

/** The first request, so also where a service that wants a key says so. */
export function loadCurrencies() {
  perform({}, async (job) => {
    state.currencies = await json(await request(job, "GET", "v1/currencies"));
  }, (error) => {
    if (error.status !== 401) update({ notice: { text: error.message, label: "Try again", act: loadCurrencies } });
  });
}
