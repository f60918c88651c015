// Calls to the service. All measuring happens there, so the page and the downloads agree.

const RETRIES = 5;
let apiKey = "";

export function useKey(key) {
  apiKey = key;
}

/** POST a file and give the reply as a Blob. `onProgress` gets the share uploaded. */
export async function post(route, file, query, onProgress) {
  const parameters = Object.entries(query).flatMap(([name, value]) =>
    [value].flat().filter(Boolean).map((each) => [name, each]));
  const url = `v1/${route}?${new URLSearchParams(parameters)}`;
  for (let attempt = 1; ; attempt++) {
    const reply = await send(url, file, onProgress);
    if (reply.status === 200) return reply.response;
    if (reply.status !== 503 || attempt === RETRIES) throw await failure(reply);
    await new Promise((done) => setTimeout(done, 1000 * attempt));
  }
}

export async function coins(file, query, onProgress) {
  return JSON.parse(await (await post("coins", file, query, onProgress)).text());
}

// XMLHttpRequest, because fetch cannot report an upload's progress.
function send(url, file, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", url);
    request.responseType = "blob";
    if (apiKey) request.setRequestHeader("X-API-Key", apiKey);
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onload = () => resolve(request);
    request.onerror = () => reject(new Error("The service did not answer. Is it still running?"));
    const form = new FormData();
    form.append("image", file);
    request.send(form);
  });
}

async function failure(reply) {
  const isJson = reply.response?.type === "application/json";
  const problem = isJson ? JSON.parse(await reply.response.text()) : {};
  const error = new Error(problem.detail ?? `The service answered ${reply.status}.`);
  return Object.assign(error, { status: reply.status, pages: problem.pages });
}
