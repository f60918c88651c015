// Errors, progress and the key form. They float over the page, so they are in sight and move nothing.

import { retry } from "../jobs.js";
import { titleOf } from "../photos.js";
import { isUnsaved, state } from "../state.js";
import { $, fill, hasChanged, set } from "./dom.js";

export function noticeNow() {
  if (state.notice) return state.notice;
  // A correction that could not be saved matters, even once the user has gone on.
  const failed = [state.current, ...state.photos.filter(isUnsaved)].find((photo) => photo?.error);
  if (failed) return { text: `${titleOf(failed)}: ${failed.error}`, label: "Try again", act: retry };
  const stalled = state.jobs.filter((job) => job.again);
  const act = () => stalled.forEach((job) => job.again());
  return stalled.length ? { text: "The service is taking long.", label: "Try again", act, calm: true } : null;
}

export function drawNotices() {
  const notice = noticeNow();
  set($("notice"), { hidden: !notice, class: notice?.calm ? "float calm" : "float" });
  fill($("notice-text"), notice?.text ?? "");
  set($("notice-act"), { hidden: !notice?.act }, notice?.label ?? "");
  $("dismiss").hidden = !state.notice;

  const job = state.jobs.find(({ photo }) => photo && (!state.review || photo === state.current));
  $("progress").hidden = !job;
  if (job) fill($("progress-text"), `${job.share < 1 ? "Sending" : job.verb} ${titleOf(job.photo)}`);
  set($("progress-bar"), { value: job?.share < 1 && job.share });

  $("key-form").hidden = !state.locked;
  fill($("key-text"), state.key ? "That key was not accepted. Type it again." : "This service needs its key.");
  if (hasChanged("locked", state.locked) && state.locked) {
    $("key").value = "";
    $("key").focus();
  }
}
