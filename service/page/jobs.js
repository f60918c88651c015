// Requests: which to make next, how they are sent, and what becomes of a failure.

import { lens } from "./geometry.js";
import { state, update } from "./state.js";

const ATTEMPTS = 4;
const PATIENCE_MS = 8000; // without a sign of life, after which the user may try again
const PLAIN_WORDS = [[/px_per_mm/g, "the scale"], [/reference_mm/g, "the diameter"], [/coins\[\d+\][.\w]*/g, "your last mark"]];

/**
 * Start what is needed: all for the photo on show, and for the others one thing at a time.
 * A task is { verb, isUrgent, isNeeded(photo, isOnShow), run(photo, job) }.
 */
export function keepUp(tasks) {
  const { current, photos, jobs, locked } = state;
  if (locked || !current) return;
  for (const photo of [current, ...photos]) {
    for (const task of photo.error ? [] : tasks) {
      const mayStart = photo === current || task.isUrgent || !jobs.length;
      if (!mayStart || !task.isNeeded(photo, photo === current)) continue;
      if (jobs.some((job) => job.photo === photo && job.task === task)) continue;
      perform({ photo, task, verb: task.verb }, (job) => task.run(photo, job), (error) => {
        if (error.status !== 401) photo.error = error.message;
      });
    }
  }
}

export async function perform(job, run, onFailure) {
  state.jobs.push(job);
  try {
    await null; // so that the caller's update ends before the job makes one
    await run(job);
  } catch (error) {
    if (error.status === 401) state.locked = true;
    onFailure(error);
  }
  update({ jobs: state.jobs.filter((other) => other !== job) });
}

export function retry() {
  for (const photo of state.photos) photo.error = null;
  update({ notice: null });
}

/** Whether the user has zoomed in past what the small picture of `photo` can show. */
export const wantsSharp = (photo) =>
  photo.picture && !photo.sharp && state.camera?.zoom > 1
  && Math.max(...photo.size) > 1600 && lens().scale * devicePixelRatio * Math.max(...photo.size) > 2000;

/** The reply's body, as a Blob. */
export async function request(job, method, url, body) {
  for (let attempt = 1; ; attempt++) {
    const { key } = state;
    const reply = await send(job, method, url, body);
    if (!reply || (reply.status === 401 && key !== state.key)) continue;
    if (reply.status === 200) return reply.response;
    if (reply.status !== 503 || attempt >= ATTEMPTS) throw await failure(reply);
    await new Promise((done) => setTimeout(done, 1000 * attempt));
  }
}

export const json = async (blob) => JSON.parse(await blob.text());

// XMLHttpRequest, because fetch cannot report an upload's progress. Null means: send it again.
function send(job, method, url, body) {
  const call = new XMLHttpRequest();
  let timer;
  const isAlive = (share) => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      job.again = () => call.abort();
      update();
    }, PATIENCE_MS);
    Object.assign(job, { share, again: null });
    update();
  };
  return new Promise((resolve, reject) => {
    call.open(method, url);
    call.responseType = "blob";
    // A header holds bytes, and the service compares them with the key's UTF-8.
    if (state.key) call.setRequestHeader("X-API-Key", String.fromCharCode(...new TextEncoder().encode(state.key)));
    call.upload.onprogress = (event) => isAlive(event.loaded / event.total);
    call.onprogress = () => isAlive(1);
    call.onload = () => resolve(call);
    call.onabort = () => resolve(null);
    call.onerror = () => reject(new Error("The service did not answer. Is it still running?"));
    isAlive(body ? 0 : 1);
    call.send(body);
  }).finally(() => clearTimeout(timer));
}

async function failure({ status, response }) {
  const problem = (await json(response).catch(() => null)) ?? {};
  const text = typeof problem.detail === "string" ? problem.detail : `The service failed (error ${status}).`;
  const plain = PLAIN_WORDS.reduce((said, [term, words]) => said.replace(term, words), text);
  return Object.assign(new Error(plain), { status, pages: problem.pages });
}
