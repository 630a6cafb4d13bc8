// Small behaviours of the clinician's pages, each attached by an attribute.

const STATUS_POLL_MS = 1500;

// The token of an account link is in the fragment, which the browser never sends.
const tokenInput = document.querySelector("input[name=token]");
if (tokenInput && location.hash) tokenInput.value = location.hash.slice(1);

const timeZoneInput = document.querySelector("input[name=time_zone]");
if (timeZoneInput) timeZoneInput.value = Intl.DateTimeFormat().resolvedOptions().timeZone;

for (const button of document.querySelectorAll("[data-copy]")) {
  button.addEventListener("click", async () => {
    const input = document.getElementById(button.dataset.copy);
    input.select();
    await navigator.clipboard.writeText(input.value);
    button.textContent = "Copied";
  });
}

for (const form of document.querySelectorAll("form[data-max-bytes]")) {
  const inputs = [...form.querySelectorAll("input[type=file]")];
  form.addEventListener("change", (event) => {
    if (!inputs.includes(event.target)) return;
    const files = inputs.flatMap((input) => [...input.files]);
    const byteCount = files.reduce((sum, file) => sum + file.size, 0);
    for (const input of inputs) input.setCustomValidity("");
    if (byteCount > form.dataset.maxBytes) {
      event.target.setCustomValidity(`The files exceed ${form.dataset.maxBytes / 1e6} MB.`);
      event.target.reportValidity();
    }
  });
  // A second click during a slow upload would create a second visit.
  form.addEventListener("submit", ({ submitter }) => {
    Object.assign(submitter, { disabled: true, textContent: "Uploading…" });
  });
}

let hasUnsavedEdits = false;
const guardedForm = document.querySelector("form[data-warns-on-leave]");
guardedForm?.addEventListener("input", () => (hasUnsavedEdits = true));
guardedForm?.addEventListener("submit", () => (hasUnsavedEdits = false));
addEventListener("beforeunload", (event) => hasUnsavedEdits && event.preventDefault());

/** Reload the page once the analysis that `notice` announces has finished. */
async function pollStatus(notice) {
  const response = await fetch(notice.dataset.statusUrl, { redirect: "manual" }).catch(() => null);
  const isPending = !response || (response.ok && (await response.json()).is_pending);
  if (isPending) setTimeout(pollStatus, STATUS_POLL_MS, notice);
  else if (hasUnsavedEdits) notice.textContent = "The results are ready. Save to see them.";
  else location.reload();
}

const pendingNotice = document.querySelector("[data-status-url]");
if (pendingNotice) setTimeout(pollStatus, STATUS_POLL_MS, pendingNotice);
