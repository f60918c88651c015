// Counts, totals and coins in words.

import { isDoubtful, namesOnOffer, resultOf, state } from "../state.js";

export const plural = (count, word) => `${count.toLocaleString("en")} ${word}${count === 1 ? "" : "s"}`;

/** The total is the service's, for just these coins, or it is not shown. */
export function totalOf(photos) {
  if (!namesOnOffer().length || !photos.length) return "";
  const results = photos.map(resultOf);
  if (!results.every(Boolean)) return photos.some((photo) => photo.error && !resultOf(photo)) ? "Total not known" : "Total …";
  const sum = (field) => results.reduce((total, result) => total + result[field], 0);
  const doubts = [sum("unnamed") && `${sum("unnamed")} unnamed`, sum("doubtful_names") && `${sum("doubtful_names")} doubtful`];
  const flags = doubts.filter(Boolean).join(", ");
  return ["Total", sum("total").toFixed(2), results[0].currency, flags && `(${flags})`].filter(Boolean).join(" ");
}

/** The coins on show, without the millimetres and names of another scale or currency. */
export function coinsOnShow() {
  const { coins, currency } = state.current.draft;
  const unmeasured = { diameter_mm: null, name: undefined, name_doubtful: false, runner_up: null };
  return (coins ?? []).map((coin) => (currency === state.currency && !coin.removed ? coin : { ...coin, ...unmeasured }));
}

export function sizeOf(coin) {
  if (!coin.box) return "…";
  return coin.diameter_mm ? `${coin.diameter_mm.toFixed(2)} mm` : `${coin.diameter_px.toFixed(1)} px`;
}

export function nameOf({ name, name_doubtful }) {
  if (name) return name + (name_doubtful ? "?" : "");
  return name === null && namesOnOffer().length ? "unnamed" : "";
}

export function flagsOf(coin) {
  if (coin.removed) return ["removed"];
  return [coin.doubtful && "doubtful", coin.covered && "covered", coin.cut_off && "cut off"].filter(Boolean);
}

export const looksOf = (coin) => ({
  chosen: coin.id === state.chosen,
  removed: coin.removed,
  rough: !coin.outline,
  doubtful: isDoubtful(coin),
  partial: coin.covered || coin.cut_off,
});
