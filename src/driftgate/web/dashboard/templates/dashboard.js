// Every page works without this. It keeps the queue's unsaved choices, and follows a running cycle.
const DRAFTS_LAST = 14 * 24 * 3600 * 1000;

function answerOf(row) {
  return row.querySelector("[name^='other:']")?.value.trim() || row.querySelector("[type=radio]:checked")?.value;
}

function keepDrafts(form) {
  const key = `driftgate:${form.dataset.drafts}`;
  const stored = () => Object.entries(JSON.parse(localStorage.getItem(key) ?? "{}"));
  for (const [name, { value }] of "review" in form.dataset ? [] : stored()) {
    const field = form.elements.namedItem(name);
    if (field) field.value = value;
  }
  form.addEventListener("input", ({ target }) => {
    const drafts = Object.fromEntries(stored().filter(([, { at }]) => Date.now() - at < DRAFTS_LAST));
    for (const { name, value } of target.closest("li")?.querySelectorAll(":checked, [type=text]") ?? []) {
      drafts[name] = { value, at: Date.now() };
    }
    localStorage.setItem(key, JSON.stringify(drafts));
  });
  // With the choices kept here, picking need not carry them, and Enter in its field can pick instead of save.
  for (const control of form.querySelectorAll(".pick input, .pick button")) control.setAttribute("form", "pick");
}

for (const form of document.querySelectorAll("form.queue")) {
  const rows = [...form.querySelectorAll("li")];
  const count = () => {
    const tally = form.querySelector(".tally");
    if (tally) tally.textContent = `${rows.filter(answerOf).length} of ${rows.length} chosen`;
  };
  form.addEventListener("input", ({ target }) => {
    const typed = target.closest("li")?.querySelector("[name^='other:']");
    if (typed && target.type === "radio") typed.value = "";
    count();
  });
  if (form.dataset.drafts) keepDrafts(form);
  addEventListener("pageshow", count);
}

const cycle = document.querySelector("[data-follow]");
if (cycle) {
  setInterval(async () => {
    const reply = await fetch(cycle.dataset.follow);
    const state = await reply.json();
    if (reply.ok && (state.error ? state.error !== cycle.dataset.error : !state.running && !state.requested_at)) {
      location.reload();
    }
  }, 2000);
}
