// Comforts only: every page works without them.

// An answer given in one way clears those given in another, such as a number and "Don't know".
document.addEventListener("input", ({ target }) => {
  const field = target.closest(".field");
  if (!field || (target.type === "checkbox" && !target.checked)) return;
  for (const other of field.querySelectorAll("input:not([type=hidden]), select")) {
    if (other === target || ("several" in other.dataset && "several" in target.dataset)) continue;
    if (other.type === "checkbox" || other.type === "radio") other.checked = false;
    else other.value = "";
  }
});

// The second half of a double click must not land on whatever the next page has in that place.
let isFirstClick = true;
document.addEventListener("click", (event) => {
  if (isFirstClick && event.detail > 1) {
    event.preventDefault();
    event.stopPropagation();
  } else isFirstClick = false;
}, true);

document.addEventListener("submit", (event) => {
  if (event.target.dataset.confirm && !confirm(event.target.dataset.confirm)) event.preventDefault();
});

// A page that the browser kept for its Back button may no longer show the case as it stands.
addEventListener("pageshow", ({ persisted }) => {
  if (persisted && document.querySelector("[data-fresh]")) location.reload();
});

// The whole form saves each answer as it is given, so that a reload loses none and an alarm does not wait.
const form = document.querySelector("[data-autosave]");
if (form) {
  const was = (field) => field.querySelector("input[type=hidden]");
  let saving = Promise.resolve(); // One at a time, since each sends what the last one stored.

  const save = async (field) => {
    const sent = [...new FormData(form)].filter(([name]) => [...field.elements].some((each) => each.name === name));
    const reply = await fetchLoggedIn(form.action, { method: "POST", body: new URLSearchParams([...sent, ["stay", "1"]]) });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    const stored = page.getElementById(field.id); // Missing from a refusal or the login page, which then counts as a failure.
    was(field).value = was(stored).value;
    field.className = stored.className;
    field.querySelector(".fault").textContent = stored.querySelector(".fault").textContent;
    for (const part of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(part.id);
      if (fresh.innerHTML !== part.innerHTML) part.replaceChildren(...fresh.childNodes);
    }
    // Answers that no longer apply, or that another window gave.
    for (const other of form.querySelectorAll(".field:not([data-unsaved], .faulty, :focus-within)")) {
      const fresh = page.getElementById(other.id);
      if (was(fresh).value !== was(other).value) other.replaceWith(fresh);
    }
  };

  const queue = (field) => {
    const count = field.dataset.unsaved;
    saving = saving.then(() => save(field)).then(
      () => {
        if (field.dataset.unsaved === count) delete field.dataset.unsaved;
        if (!form.querySelector("[data-unsaved]")) document.getElementById("unsaved").hidden = true;
      },
      () => (document.getElementById("unsaved").hidden = false),
    );
  };

  let edits = 0;
  form.addEventListener("input", ({ target }) => (target.closest(".field").dataset.unsaved = ++edits));
  // What is typed waits until it is left, since half a number or date would be a wrong one.
  const typed = "[type=text], [type=date]";
  form.addEventListener("change", ({ target }) => target.matches(typed) || queue(target.closest(".field")));
  form.addEventListener("focusout", ({ target }) => {
    if (target.matches(typed) && target.closest("[data-unsaved]")) queue(target.closest(".field"));
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    saving.then(() => {
      removeEventListener("beforeunload", warn);
      form.submit();
    });
  });
  const warn = (event) => form.querySelector("[data-unsaved]") && event.preventDefault();
  addEventListener("beforeunload", warn);
  // A link waits for what is being saved, and stops once at an answer that was refused.
  let shown = 0;
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='/']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    saving.then(() => {
      const refused = form.querySelector(".faulty :is(select, input:not([type=hidden]))");
      if (refused && shown !== edits) refused.focus();
      else location.assign(link.href);
      shown = edits;
    });
  });
}

// The report is printed from a hidden frame, so that the record stays open.
document.querySelector("[data-print]")?.addEventListener("click", (event) => {
  event.preventDefault();
  document.querySelector("iframe.unseen")?.remove();
  const frame = Object.assign(document.createElement("iframe"), { className: "unseen", title: "Report", tabIndex: -1 });
  frame.onload = () => frame.contentWindow.print();
  frame.src = event.currentTarget.href;
  document.body.append(frame);
});
