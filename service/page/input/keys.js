// The keyboard. index.html lists these keys for the user.

import { moved, nextCoin } from "../geometry.js";
import { step } from "../photos.js";
import { coinWith, state, update } from "../state.js";
import { choose, mark, moveMarker, resizeMarker } from "../tools.js";
import { $ } from "../view/dom.js";
import { actions } from "./buttons.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const NUMBER_MS = 900; // digits that follow within this make one number
const tool = (kind) => () => actions.tool({ kind }, true);
let typed = { digits: "", at: 0 };

export const keys = {
  a: tool("add"),
  r: tool("redraw"),
  s: tool("split"),
  m: () => !state.review && tool("ruler")(),
  n: actions.nextDoubtful,
  y: actions.confirm,
  f: () => actions.zoom({}),
  "+": () => actions.zoom({ by: 1.5 }),
  "=": () => actions.zoom({ by: 1.5 }),
  "-": () => actions.zoom({ by: 1 / 1.5 }),
  "[": () => resizeMarker(1 / 1.04),
  "]": () => resizeMarker(1.04),
  "?": actions.help,
  delete: () => actions.remove({}),
  backspace: () => actions.remove({}),
};

document.onkeydown = (event) => {
  if (state.current && !$("help").open && handle(event) !== false) event.preventDefault();
};

function handle(event) {
  const { target, shiftKey } = event;
  const key = event.key?.toLowerCase();
  if (key === "escape") {
    choose(null);
    return $("stage").focus();
  }
  const isCommand = (event.ctrlKey && !event.altKey) || event.metaKey; // Ctrl with Alt is AltGr
  if (target.matches("input:not([type=checkbox])") || (target.matches("select") && !isCommand)) return false;
  if (isCommand) return ["z", "y"].includes(key) && actions[key === "y" || shiftKey ? "redo" : "undo"]();
  if (key === "pagedown" || key === "pageup") return step(key === "pageup" ? -1 : 1);
  if (event.key in ARROWS) return !event.altKey && arrow(target, ARROWS[event.key], shiftKey);
  if (!state.current.draft.coins) return false;
  if ((key === "enter" || key === " ") && target.matches("button, a, input")) return false;
  if (key === "enter") return enter();
  if (/^\d$/.test(key)) return digit(key, event.timeStamp);
  return Object.hasOwn(keys, key) && void keys[key](event);
}

function arrow(target, [right, down], isFast) {
  if (target.closest("#photos")) {
    step(right + down);
    return $("photos").querySelector("[aria-current=true]")?.focus();
  }
  const { coins } = state.current.draft;
  if (!coins) return false;
  if (state.tool) return moveMarker([right, down].map((way) => way * (isFast ? 20 : 2)));
  if (isFast) return update({ camera: moved(1, [right * 80, down * 80], [0, 0]) });
  const from = coinWith(state.last);
  if (!target.closest("#rows")) return choose((from ? nextCoin(coins, from.center, [right, down]) ?? from : coins[0])?.id);
  choose((coins[coins.indexOf(from) + right + down] ?? from ?? coins[0]).id);
  return $("rows").querySelector(".chosen").focus();
}

function enter() {
  const { tool: inHand } = state;
  if (inHand) return inHand.marker ? mark(inHand.marker) : moveMarker([0, 0]);
  if (!state.chosen) return choose(state.last ?? state.current.draft.coins[0]?.id);
  return [...$("card").querySelectorAll("select, input, button")].find((control) => control.offsetParent).focus();
}

function digit(key, at) {
  const longer = at - typed.at < NUMBER_MS && typed.digits + key;
  typed = { digits: longer || key, at };
  choose(Number(typed.digits));
}
