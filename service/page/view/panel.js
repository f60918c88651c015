// The strip of photos, and the panel: scale, downloads, the review's progress and the table.

import { listed, titleOf } from "../photos.js";
import { isAccepted, isDoubtful, isUnsaved, present, resultOf, state } from "../state.js";
import { $, classes, fill, h, hasChanged, set } from "./dom.js";
import { coinsOnShow, flagsOf, looksOf, nameOf, plural, sizeOf, totalOf } from "./words.js";

const STRIP = 60; // photos at a time, around the one on show

export function drawStrip() {
  const photos = listed();
  const at = Math.max(0, photos.indexOf(state.current));
  const first = Math.max(0, Math.min(at - STRIP / 2, photos.length - STRIP));
  fill($("photos"), photos.slice(first, first + STRIP).map((photo) => {
    const count = photo.draft.coins ? present(photo.draft).length : photo.count;
    const status = photo.error ? "failed" : count === undefined ? "waiting" : plural(count, "coin");
    return h("button", {
      "data-do": "show",
      "data-photo": photo.id,
      "aria-current": photo === state.current,
      tabindex: photo === photos[at] ? 0 : -1,
      title: titleOf(photo),
      class: classes({ failed: photo.error, accepted: isAccepted(photo) }),
    }, [h("b", {}, status), h("span", {}, ` ${titleOf(photo)}`)]);
  }));
  if (hasChanged("strip", state.current)) {
    $("photos").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  }
}

export function drawSettings() {
  const { current: photo, currencies, fixed } = state;
  const { scale, coins } = photo.draft;
  const options = Object.entries(currencies).map(([value, { title }]) => h("option", { value }, title));
  fill($("currency"), [h("option", { value: "" }, "None"), ...options]);
  $("currency").value = state.currency;
  const found = resultOf(photo)?.scale;
  const source = scale ? `from ${scale.source}` : found && "from the coins' names";
  const text = source && `${found ? `${found.px_per_mm.toFixed(2)} px a mm,` : "Scale"} ${source}.`;
  fill($("scale-text"), text || "For millimetres, choose a coin and type its diameter, or use Ruler.");
  $("clear-scale").disabled = !scale;
  $("fixed").checked = Boolean(fixed) && [photo.id, scale?.lender].includes(fixed);
  $("fixed").disabled = !$("fixed").checked && (!scale || Boolean(scale.lender));

  const read = state.photos.filter((each) => each.draft.coins || !each.error);
  const isCounted = read.every((each) => each.draft.coins);
  const count = isCounted ? plural(read.reduce((sum, each) => sum + present(each.draft).length, 0), "coin") : "counting…";
  const unread = state.photos.length - read.length;
  $("all").hidden = state.photos.length < 2;
  fill($("all-count"), `${plural(read.length, "photo")}: ${count}`);
  fill($("all-total"), [totalOf(read), unread && `${unread} failed and left out`].filter(Boolean).join(" · "));
  for (const button of document.querySelectorAll("[data-do=download]")) {
    button.disabled = button.dataset.all ? !read.length : !coins;
  }
}

export function drawReview() {
  const { current: photo, photos } = state;
  const left = photos.filter((each) => !isAccepted(each)).length;
  fill($("folder"), state.review.name);
  fill($("left"), left ? `${left.toLocaleString("en")} of ${plural(photos.length, "photo")} left` : "All photos are accepted");
  set($("left-bar"), { max: photos.length, value: photos.length - left });
  fill($("saved"), photos.some(isUnsaved) ? "Not saved yet" : "Everything is saved");
  const doubtful = photo.draft.coins?.filter(isDoubtful) ?? [];
  fill($("reasons"), photo.draft.corrected ? "Corrected" : `Flags: ${photo.reasons.join(", ") || "none"}`);
  fill($("doubts"), [
    h("span", {}, doubtful.length ? "Doubtful:" : photo.draft.coins ? "No coin is doubtful." : ""),
    ...doubtful.map(({ id }) => h("button", { "data-do": "choose", "data-coin": id, tabindex: -1 }, `Coin ${id}`)),
  ]);
  $("accept").disabled = !photo.draft.coins || !photo.picture;
  $("reopen").disabled = !isAccepted(photo);
}

export function drawTable() {
  const { draft } = state.current;
  if (!hasChanged("table", draft.coins, draft.currency, state.currency, state.chosen, state.last)) return;
  const coins = coinsOnShow();
  // One stop for Tab, and the arrow keys within. A removed coin keeps its row, so none moves.
  const stop = coins.find(({ id }) => id === state.last) ?? coins[0];
  fill($("rows"), coins.map((coin) => {
    const action = coin.removed ? "Restore" : "Remove";
    const button = { "data-do": "remove", "data-coin": coin.id, "aria-label": `${action} coin ${coin.id}`, tabindex: -1 };
    return h("tr", { "data-do": "choose", "data-coin": coin.id, class: classes(looksOf(coin)), tabindex: coin === stop ? 0 : -1 }, [
      h("th", { scope: "row" }, coin.id),
      h("td", {}, sizeOf(coin)),
      h("td", {}, [nameOf(coin), ...flagsOf(coin)].filter(Boolean).join(", ")),
      h("td", {}, [h("button", button, action)]),
    ]);
  }));
}
