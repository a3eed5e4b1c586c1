// The one text that all ways of editing change: saving it, and showing what it does.
import * as cm from "/static/codemirror/index.js";
import { NoAnswer, Refusal, ask, fill, make, oneAtATime } from "./ask.js";
import { asChanges, keep, openEditor, showColours, showProblems } from "./editor.js";

const byId = (id) => document.getElementById(id);
const desk = byId("desk"), key = `${desk.dataset.user} ${location.pathname}`;
const fileText = JSON.parse(desk.dataset.text);
// A reload finds this tab's undo history, and any tab finds what a closed one could not save.
const kept = JSON.parse(sessionStorage.getItem(key) ?? localStorage.getItem(key)) ?? { editor: fileText, saved: fileText, before: fileText };
localStorage.removeItem(key);

let { saved, before, lastSent } = kept; // The text as last saved, as the last edit found it, and as last sent.
let revision, prefer, typedLine, pause, editedAt = 0, hasErrors = false;
let sinceSent = null; // What has been typed while a save is on its way.
let found = { ofText: [], ofCases: [] };

export const view = openEditor(byId("text"), kept.editor, noteChange);
export const text = () => view.state.doc.toString();

export function tell(message, kind = "bad") {
  byId("notice").replaceChildren(...(message ? [make("p", { className: `message ${kind}` }, message)] : []));
}

function noteChange(update) {
  sinceSent = sinceSent?.compose(update.changes);
  // Typing on one line is one edit, and so is whatever it takes to get rid of an error, and one drag.
  const [change] = update.transactions, line = update.state.doc.lineAt(update.state.selection.main.head).number;
  const isTyped = change.isUserEvent("input") || change.isUserEvent("delete");
  const goesOn = change.isUserEvent("input.type.compose") || (isTyped && line === typedLine);
  if (!goesOn && !hasErrors && (!isTyped || update.startState.doc.toString() === saved)) before = update.startState.doc.toString();
  typedLine = isTyped ? line : undefined;
  [editedAt, found.ofCases] = [Date.now(), []];
  byId("saved").textContent = "Saving…";
  tell("");
  showUndo();
  clearTimeout(pause);
  save();
  desk.dispatchEvent(new CustomEvent("edited"));
}

function showUndo() {
  desk.querySelector("[data-do=undo]").disabled = !cm.undoDepth(view.state);
  desk.querySelector("[data-do=redo]").disabled = !cm.redoDepth(view.state);
}

export const save = oneAtATime(async () => {
  if (byId("clash").open) return;
  const sent = text();
  sinceSent = view.state.changes();
  let reply;
  try {
    reply = await ask("save", { text: sent, was: saved, prefer }, sent === saved ? fetch : fetchLoggedIn);
  } catch (error) {
    [lastSent, revision] = [sent, undefined];
    byId("saved").textContent = "Not saved";
    return tell(`${error.message} Your text is kept in this browser, and is saved as soon as that can be done.`, "bad unsaved");
  }
  byId("notice").querySelector(".unsaved")?.remove();
  if (reply.clashes) return reply.theirs === lastSent ? ((saved = lastSent), void save()) : meetClash(reply.clashes, sent); // Only a reply was lost.
  [saved, revision, prefer] = [reply.text ?? sent, reply.revision, undefined];
  if (reply.changes.length) {
    view.dispatch({ changes: cm.ChangeSet.of(asChanges(reply.changes), sent.length).map(sinceSent), annotations: cm.isolateHistory.of("full") });
    tell("The file was changed on another page or in another program, and this page has followed. Undo takes that back.", "");
  } else if (text() === sent) {
    byId("saved").textContent = "Saved";
    hasErrors = reply.problems.some((each) => each[3] === "error");
    if (hasErrors && byId("text").hidden) byId("problems").open = true;
    found.ofText = reply.problems;
    showColours(view, reply.colours);
    listProblems();
    showEffects();
  }
});

/** The question waits for a pause in the typing, or keys would be lost in it, or answer it. */
async function meetClash(clashes, sent) {
  byId("saved").textContent = "Not saved";
  while (Date.now() - editedAt < 1500) await new Promise((resolve) => setTimeout(resolve, 200));
  if (text() !== sent) return void save();
  const cell = (lines) => make("td", {}, make("pre", {}, lines || "(removed)"));
  byId("clash").querySelector("tbody").replaceChildren(...clashes.map((each) => make("tr", {}, ...each.map(cell))));
  byId("clash").returnValue = "";
  byId("clash").showModal();
}

byId("clash").addEventListener("close", ({ target }) => {
  prefer = target.returnValue || undefined;
  save();
});

const showEffects = oneAtATime(async () => {
  const sent = text(), panel = byId("effects");
  try {
    if (hasErrors) throw new Error("Once the errors are mended, this shows what the rules do to your cases.");
    fill(panel, await ask("effects", { text: sent, was: before }));
    panel.classList.remove("outdated");
    if (text() === sent) pause = setTimeout(showWeakSpots, 200); // So that they hold up no typing.
  } catch (error) {
    if (hasErrors && panel.querySelector("h2, h3")) panel.classList.add("outdated");
    else panel.replaceChildren(make("p", {}, error.message));
  }
});

const showWeakSpots = oneAtATime(async () => {
  const sent = text(), problems = await ask("weak-spots", { text: sent }).catch(() => []); // The panel has said why.
  if (text() === sent) (found.ofCases = problems), listProblems();
});

function listProblems() {
  const all = [...found.ofText, ...found.ofCases], rank = (each) => ["error", "warning", "note", "spare"].indexOf(each[3]);
  showProblems(view, all);
  const listed = all.filter((each) => each[3] !== "spare").sort((a, b) => rank(a) - rank(b));
  const counts = Object.entries(Object.groupBy(listed, (each) => each[3])).map(([word, { length }]) => `${length} ${word}${length > 1 ? "s" : ""}`);
  byId("problems").querySelector("summary").textContent = counts.join(", ") || "No errors or weak spots";
  byId("problems").querySelector("ul").replaceChildren(...listed.map(([, , line, severity, message]) =>
    make("li", { className: severity }, make("a", { href: `#line-${line}` }, `Line ${line}`), make("span", {}, message))));
}

let editing = Promise.resolve(), waitingEdits = 0;

/** An edit by form, which becomes one step for Undo, or a part of the last if it `goesOn`. Says whether it changed the text. */
export function edit(action, fields, goesOn = false) {
  const work = async () => {
    const sent = text();
    const reply = await ask(`edit/${action}`, { text: sent, ...fields }, goesOn ? fetch : fetchLoggedIn).catch(waitForService);
    if (!reply || text() !== sent) return work();
    const changes = asChanges(reply);
    view.dispatch(goesOn ? { changes, userEvent: "input.type.compose" } : { changes, annotations: cm.isolateHistory.of("before") });
    return changes.length > 0;
  };
  waitingEdits++;
  const done = editing.then(work).finally(() => waitingEdits--);
  editing = done.catch(() => {});
  return done;
}

/** Only the service can put such an edit into the text, so the page must stay open meanwhile. */
async function waitForService(error) {
  if (!(error instanceof NoAnswer)) throw error;
  byId("saved").textContent = "Not saved";
  tell(`${error.message} Leave this page open, and your edit is made when it is back.`, "bad unsaved");
  await new Promise((resolve) => setTimeout(resolve, 1000));
}
addEventListener("beforeunload", (event) => waitingEdits && event.preventDefault());

/** A part of the page that follows the text while it is in sight. */
export function follow(part, path, fields = () => ({})) {
  const show = oneAtATime(async () => {
    if (part.closest("[role=tabpanel]").hidden) return;
    try {
      fill(part, await ask(path, { text: text(), ...fields() }));
    } catch (error) {
      if (error instanceof Refusal) part.replaceChildren(make("p", { className: "message bad" }, error.message));
    }
  });
  desk.addEventListener("edited", show);
  desk.addEventListener("turned", show);
  return show;
}

async function look() {
  if (document.hidden) return;
  const now = await ask("revision").catch(() => null);
  if (now && (now !== revision || text() !== saved)) save();
}
setInterval(look, 2000);
addEventListener("focus", look);

document.addEventListener("visibilitychange", store);
addEventListener("pagehide", store);
function store() {
  localStorage.removeItem(key);
  if (text() !== saved) localStorage.setItem(key, JSON.stringify({ editor: text(), saved, before, lastSent }));
  sessionStorage.removeItem(key); // So that nothing stale stays if there is no room for the new.
  sessionStorage.setItem(key, JSON.stringify({ editor: keep(view), saved, before, lastSent }));
}

// The next page must find the file as it is here.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']");
  if (!link || (text() === saved && !waitingEdits) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  editing.then(save).then(() => text() === saved && location.assign(link.href));
});

showUndo();
save();
