// Keys for the review. Every one presses something that is on the page.

const links = [...document.querySelectorAll(".review nav a")];
const here = links.findIndex((each) => each.hasAttribute("aria-current"));
const edit = document.getElementById("edit");
if (here >= 0) {
  const list = links[here].closest("nav");
  list.scrollTop = links[here].offsetTop - list.clientHeight / 2;
}

document.querySelector("[data-edit]")?.addEventListener("click", () => {
  edit.open = true;
  edit.querySelector("textarea").focus();
});

// A key that comes before the next change is shown must not decide this one again.
let sent = null;
addEventListener("submit", ({ target }) => (sent = target));
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
addEventListener("beforeunload", (event) => {
  if (edit?.contains(sent) || ![...document.querySelectorAll("textarea")].some((each) => each.value !== each.defaultValue)) return;
  event.preventDefault();
  sent = null;
});

addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("textarea");
  if (isTyping && event.key === "Enter" && (event.ctrlKey || event.metaKey)) return edit.querySelector("button").click();
  if (isTyping || sent || event.repeat || event.ctrlKey || event.metaKey || event.altKey || !/^[a-z]$/i.test(event.key)) return;
  const key = event.key.toUpperCase();
  const target = { J: links[here + 1], K: links[(here < 0 ? links.length : here) - 1] }[key] ?? document.querySelector(`[aria-keyshortcuts=${key}]`);
  if (target) event.preventDefault();
  target?.click();
});
