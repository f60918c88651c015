// Buttons name their action in `data-do`, and keys share the same actions.

import { addCoins, chooseName, confirmCoin, redo, startAgain, toggleRemoved, undo } from "../edits.js";
import { moved } from "../geometry.js";
import { show } from "../photos.js";
import { state, update } from "../state.js";
import { choose, chooseNextDoubtful, measureBy, takeTool } from "../tools.js";
import { $ } from "../view/dom.js";
import { noticeNow } from "../view/notices.js";

const coinOf = ({ coin }) => Number(coin) || state.chosen;

export const actions = {
  undo,
  redo,
  startAgain,
  nextDoubtful: chooseNextDoubtful,
  show: ({ photo }) => show(state.photos.find(({ id }) => id === photo)),
  choose: (data) => choose(coinOf(data)),
  close: () => choose(null),
  remove: (data) => coinOf(data) && toggleRemoved(coinOf(data)),
  confirm: () => state.chosen && confirmCoin(state.chosen),
  addHere: () => addCoins([{ center: state.spot }]),
  tool({ kind }, byKeyboard) {
    takeTool(kind, byKeyboard);
    $("stage").focus();
  },
  zoom: ({ by }) => update({ camera: by ? moved(Number(by)) : null }),
  help: () => $("help").showModal(),
  dismiss: () => update({ notice: null }),
  answerNotice() {
    const { act } = noticeNow();
    update({ notice: null });
    act();
  },
};

let clicked;
document.onclick = (event) => {
  const before = clicked;
  clicked = event.target.closest("[data-do]");
  // The second half of a double click must not press what the first has uncovered.
  if (!clicked || (event.detail > 1 && before && !before.getClientRects().length)) return;
  const data = clicked.dataset;
  const byKeyboard = event.detail === 0;
  // After a click, Space and Enter belong to the photo, and must not press the button again.
  if (!byKeyboard && event.target.closest("button")) $("stage").focus();
  actions[data.do](data, byKeyboard);
};

$("view").onchange = ({ target }) => update({ view: target.value });
$("snap").onchange = ({ target }) => {
  update({ snap: target.checked });
  $("stage").focus();
};
$("name").onchange = ({ target: { value } }) => chooseName(state.chosen, value ? JSON.parse(value) : undefined);
$("scale-form").onsubmit = (event) => {
  event.preventDefault();
  measureBy($("millimetres").value);
};
