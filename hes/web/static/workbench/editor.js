// CodeMirror, with the colours, problems, completions and descriptions that the server gives it.
import * as cm from "/static/codemirror/index.js";
import { ask, make } from "./ask.js";

/** Marks follow the text through edits, until the server sends new ones. */
function defineMarks() {
  const set = cm.StateEffect.define();
  const field = cm.StateField.define({
    create: () => cm.Decoration.none,
    update: (marks, change) => change.effects.find((each) => each.is(set))?.value ?? marks.map(change.changes),
    provide: (self) => cm.EditorView.decorations.from(self),
  });
  const show = (view, marks) => {
    const ranges = marks.filter(([start, end]) => start < end).map(([start, end, spec]) => cm.Decoration.mark(spec).range(start, end));
    view.dispatch({ effects: set.of(cm.Decoration.set(ranges, true)) });
  };
  return { field, show };
}

const colours = defineMarks(), problems = defineMarks();

export const showColours = (view, found) => colours.show(view, found.map(([start, end, kind]) => [start, end, { class: kind }]));

export function showProblems(view, found) {
  // Something that is missing has no width, so the character before it is marked.
  const marks = found.map(([start, end, , severity, message]) => [Math.max(0, Math.min(start, end - 1)), end, { class: `problem ${severity}`, message }]);
  problems.show(view, marks);
}

async function complete(context) {
  const isAfterWord = context.matchBefore(/[\p{L}_]$|\b(IF|IS|NOT|AND|OR|THEN|HAS) $/iu);
  if (!context.explicit && !isAfterWord) return null;
  const [from, offers] = await ask("complete", { text: context.state.doc.toString(), offset: context.pos }).catch(() => [0, []]);
  const options = offers.map(([label, kind, detail]) => ({ label, detail, boost: kind === "keyword" ? -1 : 0 }));
  return { from, options, validFor: /^[\p{L}\p{N}_]*$/u };
}

async function describe(view, offset) {
  const said = [];
  view.state.field(problems.field).between(offset, offset, (_, __, mark) => void said.push(make("p", {}, mark.spec.message)));
  const meaning = said.length ? null : await ask("describe", { text: view.state.doc.toString(), offset }).catch(() => null);
  if (meaning) said.push(make("pre", {}, meaning));
  return said.length ? { pos: offset, create: () => ({ dom: make("div", { className: "hover" }, ...said) }) } : null;
}

/** `kept` is what `keep` gave, or the text alone. */
export function openEditor(parent, kept, onChange) {
  const extensions = [
    cm.basicSetup, cm.EditorView.lineWrapping, colours.field, problems.field, cm.hoverTooltip(describe),
    cm.EditorState.languageData.of(() => [{ autocomplete: complete, commentTokens: { line: "#" }, closeBrackets: { brackets: [] } }]),
    cm.EditorView.contentAttributes.of({ "aria-label": "The text of the rules", tabindex: "0" }),
    cm.EditorView.updateListener.of((update) => update.docChanged && onChange(update)),
  ];
  const state = typeof kept === "string" ? cm.EditorState.create({ doc: kept, extensions })
    : cm.EditorState.fromJSON(kept, { extensions }, { history: cm.historyField });
  return new cm.EditorView({ parent, state });
}

export const keep = (view) => view.state.toJSON({ history: cm.historyField });

export const asChanges = (changes) => changes.map(([from, to, insert]) => ({ from, to, insert }));

export function goTo(view, offset) {
  const anchor = Math.min(offset, view.state.doc.length);
  view.dispatch({ selection: { anchor }, effects: cm.EditorView.scrollIntoView(anchor, { y: "center" }) });
  view.focus();
}
