// A note that is being typed outlasts a reload, a training, and a look at a record.
const note = document.getElementById("note");
if (note) {
  const key = `note ${location.pathname}`;
  note.value ||= sessionStorage.getItem(key) ?? "";
  note.addEventListener("input", () => sessionStorage.setItem(key, note.value));
  note.form?.addEventListener("submit", () => sessionStorage.removeItem(key));
}
