// Nothing leaves a page unless whoever opened it is still logged in. So what was typed is neither lost at the login
// page nor sent in another's name. This holds for every form. A script that sends something uses `fetchLoggedIn`.

const fetchLoggedIn = (() => {
  const template = document.getElementById("login-again");
  const opener = decodeURIComponent(template.dataset.user);

  // Null if nobody is. It throws if the service does not answer.
  const askWho = async () => {
    const reply = await fetch("/login/check", { method: "POST", headers: { accept: "application/json" } });
    if (reply.status === 401) return null;
    if (!reply.ok) throw new Error(reply.statusText);
    return (await reply.json()).name;
  };

  // The reason for a refusal, if any.
  const logIn = async (password) => {
    const body = new URLSearchParams({ name: opener, password });
    const reply = await fetch("/login", { method: "POST", body, redirect: "manual" });
    return new DOMParser().parseFromString(await reply.text(), "text/html").querySelector(".message")?.textContent;
  };

  // True once the opener is logged in, and false if they give up. `who` is undefined while there is no answer.
  const showDialog = (who) => new Promise((resolve) => {
    const dialog = template.content.firstElementChild.cloneNode(true);
    const [password, fault] = ["[type=password]", ".fault"].map((each) => dialog.querySelector(each));
    const describe = () => {
      const cause = who === undefined ? "unreachable" : who === null ? "ended" : "other";
      for (const part of dialog.querySelectorAll("[data-cause]")) part.hidden = !part.dataset.cause.includes(cause);
      dialog.querySelector("[data-other]").textContent = who;
    };
    dialog.addEventListener("submit", async (event) => {
      event.preventDefault();
      fault.textContent = "";
      const refusal = password.value && (await logIn(password.value).catch(() => ""));
      who = await askWho().catch(() => undefined);
      if (who === opener) return dialog.open && dialog.close("send");
      describe();
      fault.textContent = refusal || (who === undefined ? "There is still no answer." : `${opener} is not logged in yet.`);
      password.select();
    });
    dialog.querySelector("[type=button]").addEventListener("click", () => dialog.close());
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "send");
    });
    describe();
    document.body.append(dialog);
    dialog.showModal();
  });

  let shown = null; // All that waits shares one dialog.
  const confirmLogin = async (who) => who === opener || (shown ??= showDialog(who).finally(() => (shown = null)));

  const needsLogin = (form, submitter) => {
    const method = submitter?.getAttribute("formmethod") ?? form.getAttribute("method");
    return method?.toLowerCase() === "post" && !form.matches("[data-needs-no-login]");
  };

  const waiting = new Set(); // A double click sends once.
  const maySend = async (form) => {
    if (waiting.has(form)) return false;
    waiting.add(form);
    return confirmLogin(await askWho().catch(() => undefined)).finally(() => waiting.delete(form));
  };

  // This comes before a form's own handlers, which see only the second, confirmed event.
  let confirmed = null;
  addEventListener("submit", async (event) => {
    const { target: form, submitter } = event;
    if (form === confirmed || !needsLogin(form, submitter)) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    if (!(await maySend(form))) return;
    confirmed = form;
    try {
      form.requestSubmit(submitter);
    } finally {
      confirmed = null;
    }
  }, true);

  // A script's `form.submit()` raises no event, so it is held back here.
  const { submit } = HTMLFormElement.prototype;
  HTMLFormElement.prototype.submit = async function () {
    if (!needsLogin(this) || (await maySend(this))) submit.call(this);
  };

  // As `fetch`. It also fails if the user will not log in again.
  return async (...request) => {
    if (!(await confirmLogin(await askWho()))) throw new Error("You are not logged in.");
    return fetch(...request);
  };
})();
