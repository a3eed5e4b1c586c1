// Dragging and typing the points of terms. The server moves each point, and draws the curves again.
import { oneAtATime } from "./ask.js";
import { edit, follow, tell } from "./desk.js";

const panel = document.getElementById("terms"), key = `number ${location.pathname}`;
const chosen = () => panel.querySelector("#number")?.value ?? "";
const scale = () => Object.fromEntries(Object.entries(panel.querySelector("#curves").dataset).map(([name, json]) => [name, JSON.parse(json)]));
const refuse = (error) => tell(error.message);
let pause;
let drag = null; // The point that is held, where it is to go, and the scale, which stays still meanwhile.
const show = follow(panel, "terms", () => ({ name: sessionStorage.getItem(key) ?? chosen(), across: drag?.across }));

const move = oneAtATime(async () => {
  const held = drag, { key, point, to, step } = held;
  if (await edit("drag", { name: chosen(), key, point, to, step }, held.hasMoved).catch(refuse)) held.hasMoved = true;
});

function hold(handle) {
  const { term, point } = handle.dataset;
  drag = { ...scale(), key: term, point: Number(point), to: Number(handle.getAttribute("aria-valuenow")), id: handle.id };
}

async function letGo() {
  const held = drag;
  if (!held) return;
  await held.moving;
  if (drag === held) drag = null;
  show();
}

panel.addEventListener("pointerdown", (event) => {
  if (!event.target.matches("[role=slider]")) return;
  event.preventDefault();
  event.target.focus({ preventScroll: true });
  hold(event.target);
  panel.setPointerCapture(event.pointerId); // The handle itself is replaced each time the curves are drawn.
});
panel.addEventListener("pointermove", (event) => {
  if (!drag || !panel.hasPointerCapture(event.pointerId)) return;
  const { x } = new DOMPoint(event.clientX, 0).matrixTransform(panel.querySelector("#curves").getScreenCTM().inverse());
  const share = Math.min(Math.max((x - drag.ends[0]) / (drag.ends[1] - drag.ends[0]), 0), 1);
  drag.to = drag.across[0] + share * (drag.across[1] - drag.across[0]);
  drag.moving = move();
});
panel.addEventListener("lostpointercapture", letGo);

panel.addEventListener("keydown", (event) => {
  const steps = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -10, PageUp: 10 }[event.key];
  if (!steps || !event.target.matches("[role=slider]")) return;
  event.preventDefault();
  if (drag?.id !== event.target.id) hold(event.target);
  drag.to += steps * drag.step;
  drag.moving = move();
  clearTimeout(drag.timer);
  drag.timer = setTimeout(letGo, 700);
});

function setPoints(input) {
  clearTimeout(pause);
  const row = input.closest(".term"), texts = [...row.querySelectorAll("input")].map((each) => each.value);
  return edit("set-points", { name: chosen(), key: row.dataset.term, texts });
}

// A pause in the typing counts too, but is no reason to complain of half a number.
panel.addEventListener("input", ({ target }) => {
  clearTimeout(pause);
  if (target.closest(".term")) pause = setTimeout(() => setPoints(document.getElementById(target.id) ?? target).catch(() => {}), 1000);
});

panel.addEventListener("change", ({ target }) => {
  if (target.id === "number") sessionStorage.setItem(key, target.value), show();
  if (target.closest(".term")) setPoints(target).then(() => (target.dataset.isSent = true), refuse);
});

panel.addEventListener("submit", (event) => {
  event.preventDefault();
  const fields = { name: chosen(), across: scale().across, ...Object.fromEntries(new FormData(event.target)) };
  edit("add-term", fields).then(() => panel.querySelector("#new-term")?.reset(), refuse);
});

export const actions = {
  "remove-term": (button) => edit("remove-term", { name: chosen(), key: button.closest(".term").dataset.term }),
};
