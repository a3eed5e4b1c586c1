// The page follows the slider. Every figure of every stop comes ready from the server.
const slider = document.querySelector("[data-stops]");
const stops = JSON.parse(slider?.dataset.stops ?? "[]");

slider?.addEventListener("input", () => {
  const { texts, spoken, point } = stops[slider.value];
  for (const each of document.querySelectorAll("[data-shows]")) each.textContent = texts[each.dataset.shows];
  for (const cell of document.querySelectorAll("[name=cell]")) cell.disabled = cell.firstChild.textContent === "0";
  slider.setAttribute("aria-valuetext", spoken);
  ["cx", "cy"].forEach((name, at) => document.getElementById("point").setAttribute(name, point[at]));
  document.getElementById("cases")?.remove(); // They were those of another cut-off.
});

// The second half of a double click would find that the first has changed the rules, and be refused.
let isSent = false;
slider?.form.addEventListener("submit", (event) => {
  if (isSent) event.preventDefault();
  isSent ||= event.submitter?.formMethod === "post";
});
addEventListener("pageshow", () => (isSent = false));
