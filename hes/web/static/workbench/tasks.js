// Follows each active task on the page, and loads the page again when one ends.

async function follow(card) {
  const [bar, words, spoken] = ["progress", "[data-stage]", "[role=status]"].map((each) => card.querySelector(each));
  try {
    const reply = await fetch(card.dataset.task, { headers: { Accept: "application/json" } });
    const task = reply.status < 500 ? await reply.json() : { stage: "Waiting for the service…", steps: [0, 0] };
    if (!task?.stage) return location.reload();
    const [done, total] = task.steps;
    if (done && total) Object.assign(bar, { max: total, value: done });
    else bar.removeAttribute("value");
    words.textContent = task.stage + (total > 1 ? ` (step ${Math.min(done + 1, total)} of ${total})` : "");
    const stage = task.stage.split(",")[0]; // A screen reader is told of each stage, but not of each generation.
    if (spoken.textContent !== stage) spoken.textContent = stage;
  } catch {
    words.textContent = spoken.textContent = "The service does not answer. This page goes on when it is back.";
  }
  setTimeout(follow, 400, card);
}

document.querySelectorAll("[data-task]").forEach(follow);
