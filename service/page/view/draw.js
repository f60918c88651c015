// The one function that draws the state.

import { present, state } from "../state.js";
import { drawCard } from "./card.js";
import { $, fill, hasChanged, set } from "./dom.js";
import { drawNotices } from "./notices.js";
import { drawReview, drawSettings, drawStrip, drawTable } from "./panel.js";
import { drawStage } from "./stage.js";
import { coinsOnShow, flagsOf, nameOf, plural, sizeOf, totalOf } from "./words.js";

const HINTS = {
  add: ["Tap a missed coin, or draw round it."],
  redraw: ["Tap the coin, or draw round it."],
  split: ["Tap the first of the two coins, or draw round it.", "Now the second coin."],
  ruler: ["Tap a mark on the ruler.", "Tap a second mark.", "Type how far apart they are."],
};

export function draw() {
  const focused = document.activeElement;
  const { current: photo } = state;
  document.body.classList.toggle("dropping", state.dropping);
  $("welcome").hidden = Boolean(photo);
  $("work").hidden = !photo;
  $("clear-all").hidden = !photo && !state.key;
  if (photo) {
    drawStrip();
    drawBars(photo);
    drawStage();
    (state.review ? drawReview : drawSettings)();
    drawTable();
    drawCard();
  }
  drawNotices();
  // The keyboard goes back to the photo when its control goes away, and to each new photo.
  const isLost = focused === document.activeElement ? focused.disabled || !focused.getClientRects().length : document.activeElement === document.body;
  const isFirst = hasChanged("working", Boolean(photo)) && !state.locked;
  if (photo && (isLost || isFirst)) $("stage").focus();
}

function drawBars(photo) {
  const { draft, past, future, error } = photo;
  const { tool, chosen } = state;
  fill($("count"), draft.coins ? plural(present(draft).length, "coin") : error ? "Not counted" : "Counting…");
  fill($("total"), draft.coins ? totalOf([photo]) : "");
  for (const button of $("tools").querySelectorAll("[data-kind]")) {
    set(button, { "aria-pressed": String(tool?.kind === button.dataset.kind), disabled: !draft.coins });
  }
  for (const button of $("zoom").children) button.disabled = !photo.size;
  $("undo").disabled = !past.length;
  $("redo").disabled = !future.length;
  $("start-again").disabled = !draft.corrected;
  $("view").hidden = Boolean(tool);
  $("view").value = state.view;
  $("done").hidden = $("hint").hidden = !tool;
  $("snap-label").hidden = !tool || tool.kind === "ruler";
  $("snap").checked = state.snap;
  if (tool) {
    fill($("done"), tool.kind === "add" ? "Done" : "Cancel");
    fill($("hint-text"), tool.marker && tool.marks.length < 2
      ? `Arrow keys move the marker (Shift is faster). Enter sets ${tool.marks.length ? "the second" : "it"}.`
      : HINTS[tool.kind][tool.marks.length]);
  }
  const coin = chosen && coinsOnShow().find(({ id }) => id === chosen);
  fill($("spoken"), coin ? [`Coin ${chosen}`, sizeOf(coin), nameOf(coin), ...flagsOf(coin)].filter(Boolean).join(", ") : "");
}
