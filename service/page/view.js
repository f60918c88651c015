// Draws the state. Text goes in as text nodes only, so a file's name can never become markup.

export const $ = (id) => document.getElementById(id);
const SVG = new Set(["g", "path", "text", "line", "circle"]);
const FLAGS = { doubtful: "doubtful", covered: "covered", cut_off: "cut off" };

function make(tag, attributes, ...children) {
  const element = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const plural = (count) => `${count} ${count === 1 ? "coin" : "coins"}`;
const flagsOf = (coin) => Object.keys(FLAGS).filter((flag) => coin[flag]).map((flag) => FLAGS[flag]);

export function draw(state) {
  const focused = document.activeElement.dataset?.key;
  const photo = state.current;
  $("welcome").hidden = state.photos.length > 0;
  $("photos").hidden = state.photos.length === 0;
  $("photos").replaceChildren(...state.photos.map((each, index) => tab(each, index, each === photo)));
  const problem = state.problem ?? (photo?.error && `${photo.name}: ${photo.error}`);
  $("error").hidden = !problem;
  $("error").textContent = problem ?? "";
  $("work").hidden = !photo?.result;
  if (photo?.result) {
    drawPhoto(state, photo);
    drawScale(state, photo);
    drawTable(state, photo);
  }
  if (focused) document.querySelector(`[data-key="${focused}"]`)?.focus();
}

export function drawProgress(text, share) {
  $("progress").hidden = !text;
  const [label, bar] = $("progress").children;
  label.textContent = text ?? "";
  if (share < 1) bar.value = share;
  else bar.removeAttribute("value");
}

function tab(photo, index, current) {
  const status = photo.error ? "failed" : photo.result ? plural(photo.result.count) : "waiting";
  const attributes = {
    "data-key": `photo-${index}`, "aria-current": current, title: photo.name,
    class: photo.error ? "failed" : "",
  };
  return make("button", attributes, make("b", {}, status), ` ${photo.name}`);
}

function classesOf(state, photo, coin) {
  const has = {
    chosen: coin.id === state.chosen, struck: photo.struck.has(coin.id), flagged: flagsOf(coin).length,
  };
  return Object.keys(has).filter((name) => has[name]).join(" ");
}

function drawPhoto(state, photo) {
  const { width, height, count } = photo.result;
  $("count").textContent = plural(count);
  $("stage").style.setProperty("--aspect", width / height);
  $("stage").dataset.view = state.view;
  $("stage").classList.toggle("measuring", Boolean(state.ruler));
  if ($("picture").src !== photo.picture) $("picture").src = photo.picture;
  $("mask").hidden = state.view !== "mask" || !photo.mask;
  if (photo.mask) $("mask").src = photo.mask;
  $("drawing").setAttribute("viewBox", `0 0 ${width} ${height}`);
  const shapes = photo.found.map((coin) => {
    const rings = [coin.outline, ...coin.other_pieces, ...coin.holes];
    const [left, top, right, bottom] = coin.box;
    const label = {
      x: (left + right) / 2, y: (top + bottom) / 2,
      "font-size": Math.min(coin.diameter_px / 2.6, Math.max(width, height) / 22),
    };
    return make("g", { "data-coin": coin.id, class: classesOf(state, photo, coin) },
      make("path", { d: rings.map((ring) => `M${ring.join("L")}Z`).join("") }),
      make("text", label, coin.id));
  });
  const points = [...(state.ruler ?? []), ...(state.cursor ? [state.cursor] : [])];
  shapes.push(...points.map(([cx, cy]) => make("circle", { cx, cy, r: width / 120 })));
  if (points.length > 1) {
    const [[x1, y1], [x2, y2]] = points;
    shapes.push(make("line", { x1, y1, x2, y2 }));
  }
  $("drawing").replaceChildren(...shapes);
}

function drawScale(state, photo) {
  const { scale, ruler, chosen } = state;
  let text = "Choose a coin whose diameter you know, or use a ruler in the photo.";
  if (ruler && ruler.length < 2) {
    text = "Click two marks on the ruler, or move with the arrow keys (Shift is faster) and press Enter.";
  } else if (scale) {
    text = `${scale.pxPerMm.toFixed(2)} px a mm, from ${scale.source} in ${scale.photo.name}. `;
    if (scale.photo === photo) text += "It is kept for the next photos.";
    else if (photo.result.scale) text += "It holds only if the camera has not moved.";
    else text += "It is not used here, since this photo has another size.";
  }
  $("scale-text").textContent = text;
  $("scale-form").hidden = ruler ? ruler.length < 2 : !chosen;
  $("scale-label").textContent = ruler ? "The marks are apart by" : `Coin ${chosen} measures`;
  $("ruler").setAttribute("aria-pressed", Boolean(ruler));
  $("clear-scale").disabled = !scale;
  $("currency").disabled = !photo.result.scale;
}

function drawTable(state, photo) {
  const { total, unnamed, coins } = photo.result;
  $("total").textContent = total === null ? "Coins" : `Total ${total.toFixed(2)}, with ${unnamed} unnamed`;
  const measured = new Map(coins.map((coin) => [coin.id, coin]));
  $("rows").replaceChildren(...photo.found.map((found) => {
    const coin = measured.get(found.id) ?? { ...found, diameter_mm: null, name: null };
    const size = coin.diameter_mm ? `${coin.diameter_mm.toFixed(2)} mm` : `${coin.diameter_px.toFixed(1)} px`;
    const action = photo.struck.has(coin.id) ? "Restore" : "Strike out";
    const choose = {
      "data-key": `choose-${coin.id}`, "aria-label": `Choose coin ${coin.id}`,
      "aria-pressed": coin.id === state.chosen,
    };
    const strike = { "data-key": `strike-${coin.id}`, "aria-label": `${action} coin ${coin.id}` };
    return make("tr", { "data-coin": coin.id, class: classesOf(state, photo, coin) },
      make("td", {}, make("button", choose, coin.id)),
      make("td", {}, size),
      make("td", {}, [coin.name, ...flagsOf(coin)].filter(Boolean).join(", ")),
      make("td", {}, make("button", strike, action)));
  }));
}
