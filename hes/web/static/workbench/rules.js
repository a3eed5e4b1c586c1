// The editor's page: its tabs, buttons and keys.
import { redo, undo } from "/static/codemirror/index.js";
import { edit, save, tell, view } from "./desk.js";
import { goTo } from "./editor.js";
import * as ruleForm from "./rule_form.js";
import * as terms from "./terms.js";

const desk = document.getElementById("desk"), tabs = [...desk.querySelectorAll("[role=tab]")];

function turnTo(id) {
  for (const tab of tabs) {
    const panel = document.getElementById(tab.getAttribute("aria-controls"));
    panel.hidden = panel.id !== id;
    tab.setAttribute("aria-selected", !panel.hidden);
    tab.tabIndex = panel.hidden ? -1 : 0;
  }
  for (const each of desk.querySelectorAll("[data-do=rename], [data-do=tidy]")) each.hidden = id !== "text";
  document.getElementById("problems").open = id === "text" || !!desk.querySelector("#problems .error");
  localStorage.setItem("way to edit", id);
  desk.dispatchEvent(new CustomEvent("turned"));
}

function openLine(hash) {
  const line = /^#line-(\d+)$/.exec(hash)?.[1];
  if (!line) return false;
  turnTo("text");
  goTo(view, view.state.doc.line(Math.min(Math.max(line, 1), view.state.doc.lines)).from);
  return true;
}

const actions = {
  ...ruleForm.actions,
  ...terms.actions,
  undo: () => undo(view),
  redo: () => redo(view),
  tidy: () => edit("tidy"),
  rename: async () => {
    const offset = view.state.selection.main.head, word = view.state.wordAt(offset);
    const name = prompt("The new name, for every place where it is used", word ? view.state.sliceDoc(word.from, word.to) : "");
    if (name) await edit("rename", { offset, name });
    view.focus();
  },
};
const act = async (name, button) => {
  try {
    await actions[name](button);
  } catch (error) {
    tell(error.message);
  }
};

desk.addEventListener("click", (event) => {
  const control = event.target.closest("a, button");
  if (control?.matches("[role=tab]")) turnTo(control.getAttribute("aria-controls"));
  else if (control?.dataset.do && !(event.detail > 1 && control.dataset.do.startsWith("remove"))) act(control.dataset.do, control);
  else if (control?.hash && openLine(control.hash)) event.preventDefault();
});

addEventListener("keydown", (event) => {
  const key = (event.ctrlKey || event.metaKey) && event.key.toLowerCase(), step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (key === "s") save();
  else if (event.key === "F2" && view.hasFocus) act("rename");
  else if ((key === "z" || key === "y") && !event.target.matches("input, .cm-content")) act(key === "y" || event.shiftKey ? "redo" : "undo");
  else if (step && tabs.includes(event.target)) {
    const next = tabs.at((tabs.indexOf(event.target) + step) % tabs.length);
    next.focus();
    next.click();
  } else return;
  event.preventDefault();
});

if (!openLine(location.hash)) turnTo(localStorage.getItem("way to edit") ?? "list");
