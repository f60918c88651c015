// The card beside a coin, a tap on bare ground, or a ruler: what is known, and what can be done.

import { clamp, lens, toScreen } from "../geometry.js";
import { isDoubtful, nameKey, namesOnOffer, state } from "../state.js";
import { $, fill, h, hasChanged } from "./dom.js";
import { coinsOnShow, flagsOf, nameOf, sizeOf } from "./words.js";

const GAP = 10;

export function drawCard() {
  const { tool, spot, chosen } = state;
  const coin = chosen && coinsOnShow().find(({ id }) => id === chosen);
  const rulerEnd = tool?.kind === "ruler" && !tool.stroke && tool.marks[1]?.center;
  const center = coin ? coin.center : rulerEnd || spot;
  const isNew = hasChanged("card", state.current, chosen, rulerEnd);
  $("card").hidden = !center;
  if (!center) return;
  const kind = coin ? (coin.removed ? "removed" : "coin") : rulerEnd ? "ruler" : "spot";
  $("card").dataset.kind = kind;
  for (const part of $("card").querySelectorAll("[data-for]")) part.hidden = !part.dataset.for.includes(kind);
  fill($("card-title"), coin ? `Coin ${coin.id}` : "Ruler");
  fill($("card-size"), coin ? sizeOf(coin) : "");
  fill($("scale-label"), coin ? "True diameter" : "Distance");
  if (coin) drawCoin(coin);
  place(center, coin?.diameter_px ?? 0);
  if (isNew) $("millimetres").value = "";
  if (isNew && rulerEnd) $("millimetres").focus();
}

function drawCoin(coin) {
  const other = coin.runner_up && (coin.name_doubtful || !coin.name) && `perhaps ${coin.runner_up}`;
  const notes = [coin.name_doubtful && "doubtful name", other, ...flagsOf(coin)].filter(Boolean).join(", ");
  fill($("card-notes"), notes);
  $("card-notes").hidden = !notes;
  $("confirm").hidden = !isDoubtful(coin);
  const picked = state.current.draft.names[nameKey(coin.id)];
  const names = namesOnOffer();
  $("name").hidden = !names.length || Boolean(coin.removed);
  fill($("name"), [
    h("option", { value: "" }, picked === undefined ? `${nameOf(coin) || "…"} (automatic)` : "Automatic"),
    ...[...new Set(names)].map((name) => h("option", { value: JSON.stringify(name) }, name)),
    h("option", { value: "null" }, "None of these"),
  ]);
  $("name").value = JSON.stringify(picked) ?? "";
}

/** To the right, left, below or above, whichever first fits the window; else as near as it can. */
function place(center, diameter) {
  const stage = $("stage").getBoundingClientRect();
  const [across, down] = toScreen(center).map((value, axis) => clamp(value, 0, state.frame[axis]));
  const [x, y, reach] = [stage.left + across, stage.top + down, (diameter * lens().scale) / 2 + GAP];
  const { offsetWidth: width, offsetHeight: height, style } = $("card");
  const [right, bottom] = [innerWidth - width - GAP, innerHeight - height - GAP];
  const [level, centred] = [clamp(y - height / 2, stage.top + GAP, bottom), clamp(x - width / 2, GAP, right)];
  const places = [[x + reach, level], [x - reach - width, level], [centred, y + reach], [centred, y - reach - height]];
  const fits = ([left, top]) => left >= GAP && left <= Math.min(right, stage.right - width) && top >= GAP && top <= bottom;
  const [left, top] = places.find(fits) ?? [centred, bottom];
  Object.assign(style, { left: `${left}px`, top: `${top}px` });
}
