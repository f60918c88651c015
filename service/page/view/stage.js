// The photo, its outlines, and the marks of the tool in hand.

import { circleOf, heartOf, isLoop, lens, usualDiameter } from "../geometry.js";
import { isDoubtful, state } from "../state.js";
import { $, classes, fill, h, hasChanged, set } from "./dom.js";
import { coinsOnShow, looksOf, nameOf } from "./words.js";

const [paths, hearts] = [new WeakMap(), new WeakMap()]; // by outline

export function drawStage() {
  const { current: photo, view, tool, chosen } = state;
  drawLayer("picture", photo.picture);
  drawLayer("sharp", photo.sharp);
  drawLayer("mask", view === "mask" && photo.draft.mask);
  set($("stage"), { "data-view": view, class: classes({ marking: tool, zoomed: state.camera?.zoom > 1 }) });
  $("sheet").hidden = !photo.size;
  if (hasChanged("outlines", photo.draft.coins, photo.draft.currency, state.currency, chosen, tool?.coin)) {
    const usual = photo.size && usualDiameter();
    // Removed and large coins lie lowest, so that every coin can be tapped.
    const depth = (coin) => (coin.removed ? 1e9 : coin.diameter_px ?? 0);
    fill($("outlines"), coinsOnShow().sort((a, b) => depth(b) - depth(a)).map((coin) => shapeOf(coin, coin.diameter_px ?? usual)));
  }
  if (!photo.size) return fill($("marks"), []);
  const { scale, corner } = lens();
  const [width, height] = photo.size.map((side) => `${side}px`);
  Object.assign($("sheet").style, { width, height, transform: `scale(${scale}) translate(${-corner[0]}px, ${-corner[1]}px)` });
  set($("drawing"), { viewBox: [...corner, ...state.frame.map((side) => side / scale)].join(" ") });
  $("drawing").style.setProperty("--pixel", `${1 / scale}px`);
  return fill($("marks"), marks(scale));
}

// A new element, since an old one would go on showing the last photo until this one has loaded.
function drawLayer(id, blob) {
  if (!hasChanged(id, blob || null)) return;
  URL.revokeObjectURL($(id).src);
  const image = Object.assign(new Image(), { id, alt: "", hidden: !blob, draggable: false });
  if (blob) image.src = URL.createObjectURL(blob);
  $(id).replaceWith(image);
}

const ring = (points) => `M${points.join("L")}Z`;
const circle = ([x, y], radius) => `M${x - radius},${y}a${radius},${radius} 0 1 0 ${2 * radius},0a${radius},${radius} 0 1 0 ${-2 * radius},0`;

function pathOf({ outline, other_pieces = [], holes = [], center }, diameter) {
  if (!outline) return circle(center, diameter / 2);
  if (!paths.has(outline)) paths.set(outline, ring(outline));
  return paths.get(outline) + [...other_pieces, ...holes].map(ring).join("");
}

function shapeOf(coin, diameter) {
  const isPartial = coin.covered || coin.cut_off;
  if (isPartial && !hearts.has(coin.outline)) hearts.set(coin.outline, heartOf(coin.outline, coin.box));
  const [x, y] = isPartial ? hearts.get(coin.outline) : coin.center;
  const name = coin.name && nameOf(coin);
  const looks = classes({ ...looksOf(coin), replaced: coin.id === state.tool?.coin });
  // The labels grow with the coin until they reach the size in the style sheet.
  return h("g", { "data-coin": coin.id, class: looks, "font-size": diameter / (name ? 4.6 : 3) }, [
    h("path", { d: pathOf(coin, diameter) }),
    h("text", { x, y, dy: name && "-.55em" }, coin.id + (isDoubtful(coin) && !coin.name_doubtful ? "?" : "")),
    name && h("text", { x, y, dy: ".7em", class: "name" }, name),
  ]);
}

function marks(scale) {
  const { kind, marks: made = [], stroke, marker } = state.tool ?? {};
  const arm = 9 / scale;
  const shapes = [...made, marker, state.spot && { center: state.spot }].filter(Boolean);
  const parts = shapes.map(({ center, diameter_px }) =>
    `M${center}m${-arm},0h${2 * arm}m${-arm},${-arm}v${2 * arm}${diameter_px ? circle(center, diameter_px / 2) : ""}`);
  if (kind === "ruler") {
    const ends = stroke ? [stroke[0], stroke.at(-1)] : shapes.slice(0, 2).map((shape) => shape.center);
    if (ends.length) parts.push(`M${ends.join("L")}`);
  } else if (stroke) {
    const { center, diameter_px } = circleOf(stroke);
    parts.push(`M${stroke.join("L")}`, isLoop(stroke) ? "" : circle(center, diameter_px / 2));
  }
  const d = parts.join("");
  return d ? [h("path", { d, class: "halo" }), h("path", { d })] : [];
}
