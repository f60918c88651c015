// The page over a results folder: photos come from there, and each change is saved there at once.

import { actions } from "./input/buttons.js";
import { keys } from "./input/keys.js";
import "./input/pointer.js";
import { json, keepUp, perform, request, wantsSharp } from "./jobs.js";
import { listed, show, titleOf } from "./photos.js";
import { fileAnswer, given, isAccepted, isUnsaved, nameKey, newDraft, newPhoto, onUpdate, state, update } from "./state.js";
import { $ } from "./view/dom.js";
import { draw } from "./view/draw.js";

const call = (job, method, route, photo, body) => request(
  job, method, `review/${route}?${new URLSearchParams({ file: photo.name, page: photo.page ?? 1 })}`,
  body && new Blob([JSON.stringify({ version: photo.version, ...body })], { type: "application/json" }));

let upcoming; // fetched ahead, so that going on takes no time
const isWanted = (photo, isOnShow) => isOnShow || photo === upcoming;

function nextToCheck() {
  const photos = listed();
  const at = photos.indexOf(state.current);
  const isLeft = (photo, index) => index !== at && !isAccepted(photo);
  return photos.find((photo, index) => index > at && isLeft(photo, index)) ?? photos.find(isLeft);
}

function take(photo, draft, { result, names, version }) {
  fileAnswer(photo, draft, result, state.currency);
  Object.assign(photo, { names, version });
}

async function load(job, photo, draft) {
  const answer = await json(await call(job, "GET", "coins", photo));
  const { corrected, accepted, result } = answer;
  take(photo, draft, answer);
  const chosen = result.coins.filter((coin) => coin.name_chosen).map((coin) => [nameKey(coin.id), coin.name]);
  Object.assign(draft, { corrected, names: Object.fromEntries(chosen) });
  Object.assign(photo, { draft, ticked: accepted && draft, saved: { draft, accepted } });
}

const open = {
  verb: "Opening",
  isNeeded: (photo, isOnShow) => isWanted(photo, isOnShow) && !photo.saved,
  run: (photo, job) => load(job, photo, photo.draft),
};

const save = {
  verb: "Saving",
  isUrgent: true,
  isNeeded: isUnsaved,
  async run(photo, job) {
    const [{ draft, saved }, accepted] = [photo, isAccepted(photo)];
    try {
      // Until the answer has come, what the folder holds is not known.
      if (saved.draft !== draft) {
        photo.saved = {};
        const answer = await json(await call(job, "PUT", "coins", photo, { coins: draft.corrected ? given(draft) : null }));
        take(photo, draft, answer);
        photo.saved = { draft, accepted: answer.accepted };
        tell(answer.notes);
      } else {
        photo.saved = { draft };
        tell((await json(await call(job, "PUT", "tick", photo, { accepted }))).notes);
        photo.saved = { draft, accepted };
      }
    } catch (error) {
      if (error.status === 409) await yieldToFolder(job, photo);
      else if (draft === photo.draft) throw new Error(`Not saved. ${error.message}`);
    }
  },
};

async function yieldToFolder(job, photo) {
  const ours = photo.draft;
  await load(job, photo, newDraft());
  photo.past.push(ours);
  tell([`${titleOf(photo)} was changed in another tab, and now shows what is saved. Undo brings back yours.`]);
}

function tell(notes) {
  if (notes.length) state.notice = { text: notes.join(" ") };
}

const layer = (name, route, isNeeded) => ({
  verb: "Opening",
  isNeeded,
  async run(photo, job) {
    photo[name] = await call(job, "GET", route, photo);
  },
});

const tasks = [
  save,
  open,
  layer("picture", "preview", (photo, isOnShow) => isWanted(photo, isOnShow) && !photo.picture),
  layer("sharp", "full", (photo, isOnShow) => isOnShow && wantsSharp(photo)),
];

Object.assign(actions, {
  accept() {
    const photo = state.current;
    if (!photo.draft.coins || !photo.picture) return; // nothing is accepted unseen
    photo.ticked = photo.draft;
    show(nextToCheck() ?? photo);
  },
  reopen() {
    state.current.ticked = null;
    update();
  },
});
keys[" "] = (event) => event.repeat || actions.accept();

$("filter").oninput = ({ target }) => update({ review: { ...state.review, filter: target.value } });
$("filter").onkeydown = ({ key }) => {
  if (key !== "Enter" || !listed().length) return;
  show(listed()[0]);
  $("stage").focus();
};
$("view").querySelector("[value=mask]").remove();
window.onbeforeunload = (event) => {
  if (state.photos.some(isUnsaved)) event.preventDefault();
};

// The address names the photo on show, so that a reload comes back to it.
let lastPlace;
function keepPlace() {
  const place = state.current && `#${encodeURIComponent(state.current.id)}`;
  if (place && place !== lastPlace) history.replaceState(null, "", lastPlace = place);
}

function start() {
  perform({}, async (job) => {
    const { name, photos, notes } = await json(await request(job, "GET", "review/photos"));
    state.review = { name, filter: "" };
    state.photos = photos.map(({ file, page, pages, count, reasons, accepted }) => {
      const photo = newPhoto({ id: `${page}/${file}`, name: file, page: pages > 1 ? page : undefined, count, reasons });
      return Object.assign(photo, { ticked: accepted && photo.draft });
    });
    show(state.photos.find(({ id }) => `#${encodeURIComponent(id)}` === location.hash) ?? state.photos[0]);
    tell(notes);
  }, (error) => update({ notice: { text: error.message, label: "Try again", act: start } }));
}

onUpdate(() => {
  upcoming = nextToCheck();
  keepUp(tasks);
}, keepPlace, draw);
start();
