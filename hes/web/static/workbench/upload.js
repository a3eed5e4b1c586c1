// Comforts: a file is sent as soon as it is chosen, or dropped anywhere on the page.
const MOST_BYTES = 200 * 2 ** 20;
const form = document.querySelector(".drop");
if (form) {
  const input = form.elements.file;
  const say = (text) => {
    form.closest("details")?.setAttribute("open", "");
    form.querySelector("[role=status]").textContent = text;
  };
  const send = (files) => {
    if (files.length !== 1) return say(files.length ? "Give one file at a time." : "");
    if (files[0].size > MOST_BYTES) return say(`${files[0].name} is larger than the limit of 200 MB. Upload a part of its rows.`);
    input.files = files;
    say(`Reading ${files[0].name}…`);
    form.requestSubmit();
  };
  form.querySelector("button").hidden = true;
  input.addEventListener("change", () => send(input.files));
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop") send(event.dataTransfer.files);
    });
  }
  addEventListener("pageshow", () => {
    form.reset();
    form.querySelector("[role=status]").textContent = "";
  });
}
