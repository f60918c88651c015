// Downloads. Each also brings the result that it was made from, which then goes on screen.

import { json, perform } from "./jobs.js";
import { ask } from "./service.js";
import { fileAnswer, state, update } from "./state.js";
import { unzip, zip } from "./zip.js";

const TABLE = "coins.csv";

/** `outputs` are the service's names. Without `only`, it is of every photo that could be read. */
export function download(outputs, ending, only) {
  const again = () => download(outputs, ending, only);
  const photos = () => (only ? [only] : state.photos.filter((photo) => photo.draft.coins || !photo.error));
  update({ notice: null });
  perform({ verb: "Exporting" }, async (job) => {
    const made = new Map();
    const isDue = ({ draft }) => made.get(draft)?.currency !== state.currency;
    // A photo that is corrected in the meantime is made again.
    while ((job.photo = photos().find(isDue))) {
      const [{ photo }, { currency }] = [job, state];
      const { draft } = photo;
      const [answer, ...files] = await unzip(await ask(job, "bundle", photo, { outputs: `json,${outputs}` }));
      fileAnswer(photo, draft, await json(answer.data), currency);
      photo.error = null;
      made.set(draft, { currency, files });
    }
    const parts = photos().map((photo) => ({ photo, files: made.get(photo.draft).files }));
    const files = only ? parts[0].files : await joined(parts);
    save(ending.endsWith(".zip") ? await zip(files) : files[0].data, (only ? stemOf(only) : "coins") + ending);
  }, (error) => {
    if (error.status === 401) state.afterKey = again;
    else state.notice = { text: `Nothing was downloaded. ${error.message}`, label: "Try again", act: again };
  });
}

const stemOf = ({ name, page }) =>
  name.replace(/\.\w+$/, "").replace(/[\\/:*?"<>|\p{Cc}]|[. ]$/gu, "_") + (page ? `-${page}` : "");

/** One table of all the photos, and a folder for each one's other files. */
async function joined(parts) {
  const [tables, others] = [[], []];
  for (const [index, { photo, files }] of parts.entries()) {
    const folder = `${String(index + 1).padStart(String(parts.length).length, "0")}-${stemOf(photo)}`;
    for (const file of files) {
      if (file.name !== TABLE) others.push({ ...file, name: `${folder}/${file.name}` });
      else tables.push(tables.length ? (await file.data.text()).replace(/.*\r\n/, "") : file.data);
    }
  }
  return [{ name: TABLE, data: new Blob(tables) }, ...others];
}

function save(blob, name) {
  const link = document.createElement("a");
  // With no type, a browser may take a table for text and add ".txt".
  link.href = URL.createObjectURL(new Blob([blob], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
