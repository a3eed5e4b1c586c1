// Requests from the editor's page.

export class Refusal extends Error {}
export class NoAnswer extends Error {}

const NO_SERVER = "hes does not answer. Is it still running?";
const NO_LOGIN = "Your login has ended.";

/** Without a body it only reads. It throws a Refusal if the request itself is at fault. */
export async function ask(path, body, send = fetch) {
  const headers = { accept: "application/json", "content-type": "application/json" };
  const reply = await send(`rules/${path}`, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) })
    .catch((error) => Promise.reject(error instanceof TypeError ? new NoAnswer(NO_SERVER) : error));
  const content = await reply.json().catch(() => Promise.reject(new NoAnswer(NO_SERVER)));
  if (reply.ok) return content;
  throw reply.status === 401 ? new Error(NO_LOGIN) : new (reply.status < 500 ? Refusal : Error)(content.detail);
}

/** Calls that come while the work runs are served by one more run. The promise ends when none is left. */
export function oneAtATime(work) {
  let running = null, isWanted = false;
  const loop = async () => {
    try {
      while (isWanted) {
        isWanted = false;
        await work();
      }
    } finally {
      running = null;
    }
  };
  return () => {
    isWanted = true;
    return (running ??= Promise.resolve().then(loop));
  };
}

/** Replaces a part of the page, and keeps the focus, what is unfolded and what is half typed. */
export function fill(part, html) {
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const unfolded = [...part.querySelectorAll("details[open]")];
  const unsent = [...part.querySelectorAll("form :is(input, select)")];
  part.innerHTML = html;
  const twin = (old) => old?.id && document.getElementById(old.id);
  for (const each of unfolded) if (twin(each)) twin(each).open = true;
  for (const old of unsent.filter(twin)) {
    twin(old).value = old.value;
    if (twin(old).selectedIndex < 0) twin(old).selectedIndex = 0; // That choice is no longer on offer.
  }
  if (!twin(focused)) return;
  twin(focused).focus({ preventScroll: true });
  if (focused.matches("input") && !focused.dataset.isSent) {
    if (focused.value !== focused.defaultValue) twin(focused).value = focused.value;
    twin(focused).setSelectionRange(focused.selectionStart, focused.selectionEnd);
  }
}

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}
