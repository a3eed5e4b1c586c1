// The list of rules in words, and the form that builds one.
import { ask, make, oneAtATime } from "./ask.js";
import { edit, follow, text } from "./desk.js";

const form = document.getElementById("rule-form"), list = document.getElementById("rule-list");
const key = `form ${location.pathname}`;
const showList = follow(list, "list");

function read() {
  const value = (within, name) => within.querySelector(`[name=${name}]`)?.value;
  const rows = (kind, names) => [...form.querySelectorAll(kind)].map((row) => ({
    ...Object.fromEntries(names.map((name) => [name, value(row, name)])),
    values: [...row.querySelectorAll(":checked[name=values]")].map((each) => each.value),
  }));
  return {
    ...Object.fromEntries(["needed", "standing", "because", "priority"].map((name) => [name, value(form, name)])),
    original: JSON.parse(value(form, "original")), name: value(form, "title"),
    conditions: rows(".condition", ["subject", "test", "number"]), conclusions: rows(".conclusion", ["target", "weight", "name"]),
  };
}

function say(message, isRefused) {
  const box = form.querySelector("#preview");
  box.classList.toggle("bad", isRefused);
  box.replaceChildren(make("p", {}, message));
}

const preview = oneAtATime(async () => {
  if (form.hidden) return;
  sessionStorage.setItem(key, JSON.stringify(read())); // For a reload.
  try {
    const html = await ask("preview", { text: text(), form: read() });
    say("", false);
    form.querySelector("#preview").innerHTML = html;
  } catch (error) {
    say(error.message, false);
  }
});

async function open(fields) {
  form.innerHTML = await ask("form", { text: text(), ...fields });
  [form.hidden, list.hidden] = [false, true];
  form.querySelector("[name=subject], [name=target]").focus();
  preview();
}

async function close() {
  sessionStorage.removeItem(key);
  [form.hidden, list.hidden] = [true, false];
  await showList();
  list.querySelector("button")?.focus({ preventScroll: true });
}

form.addEventListener("input", ({ target }) => {
  if (target.name === "subject") {
    const template = [...form.querySelectorAll("template[data-subject]")].find((each) => each.dataset.subject === target.value);
    target.parentElement.querySelector(".rest").replaceChildren(template?.content.cloneNode(true) ?? "");
  }
  const weight = target.closest(".conclusion")?.querySelector("[name=weight]");
  if (target === weight) weight.dataset.isChosen = "";
  if (target.name === "target" && !("isChosen" in weight.dataset)) weight.value = target.selectedOptions[0].dataset.weight ?? weight.value;
  preview();
});
form.addEventListener("keydown", ({ key }) => key === "Escape" && close());
form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (form.inert) return;
  form.inert = true;
  edit("put-rule", { form: read() }).then(close, (error) => say(error.message, true)).finally(() => (form.inert = false));
});
// A term or concept may have been added since the form was opened.
const reopen = () => sessionStorage.getItem(key) && open({ form: JSON.parse(sessionStorage.getItem(key)) }).catch(() => {});
document.getElementById("desk").addEventListener("turned", () => document.getElementById("list").hidden || reopen());

function addRow(kind) {
  form.querySelector(`#${kind}s`).append(form.querySelector(`#new-${kind}`).content.cloneNode(true));
  form.querySelector(`.${kind}:last-of-type select`).focus();
}

export const actions = {
  "new-rule": () => open({}),
  "new-default": () => open({ form: { conditions: [] } }),
  "open-rule": (button) => open({ key: JSON.parse(button.value) }),
  "remove-rule": (button) => edit("remove-rule", { key: JSON.parse(button.value) }).then(close),
  "close-form": close,
  "remove-test": (button) => edit("remove-test", { key: JSON.parse(button.value) }),
  "add-row": () => addRow("condition"),
  "add-conclusion": () => addRow("conclusion"),
  "remove-row": (button) => {
    button.closest(".row").remove();
    form.querySelector("[data-do=add-row]").focus();
    preview();
  },
};
