// The patient's screens. The server holds the visit's state, so a reload resumes it.

import { RecorderError, startCapture } from "./capture.js";

const FINAL_ERRORS = ["invalid_link", "expired_link", "used_link", "too_many_recordings"];
const TRANSIENT_ERRORS = ["network", "server", "rate_limit"];
const RETRY_DELAYS_MS = [500, 2000];
const REQUEST_TIMEOUT_MS = 600_000;
const METER_INTERVAL_MS = 100;
const MIN_RECORDING_MS = 700; // a double tap must not stop the recording that it started
const SCORE_POLL_MS = 2000;

const getElement = (id) => document.getElementById(id);
const catalog = JSON.parse(getElement("catalog").textContent);
const language = document.documentElement.lang;
const token = location.hash.slice(1).match(/^[0-9a-f]*/)[0];

const formatMessage = (template, values) => template.replace(/{(\w+)}/g, (_, key) => values[key]);
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function sendRequest(path, { headers, ...options }) {
  let response;
  let body;
  try {
    response = await fetch(`/api/${path}`, {
      ...options,
      headers: { ...headers, Authorization: `Bearer ${token}` },
      credentials: "omit",
      signal: AbortSignal.timeout?.(REQUEST_TIMEOUT_MS),
    });
    const isJson = response.headers.get("Content-Type") === "application/json";
    body = isJson ? await response.json() : {};
  } catch {
    throw new RecorderError("network");
  }
  if (response.ok) return body;
  throw new RecorderError(body.error ?? (response.status === 413 ? "too_large" : "server"));
}

/** Send an idempotent request, and repeat it after a network error. */
async function callApi(path, options = {}) {
  for (const delay of RETRY_DELAYS_MS) {
    try {
      return await sendRequest(path, options);
    } catch (error) {
      if (error.code !== "network") throw error;
      await sleep(delay);
    }
  }
  return sendRequest(path, options);
}

function showScreen(id) {
  for (const section of document.querySelectorAll("main > section")) {
    section.hidden = section.id !== id;
  }
  showAlert();
  scrollTo(0, 0);
  getElement(id).querySelector("h1").focus();
}

/** Show `messages` in the live region of the visible screen. */
function showAlert(...messages) {
  const paragraphs = messages.map((text) =>
    Object.assign(document.createElement("p"), { textContent: text }),
  );
  document.querySelector("section:not([hidden]) [role=alert]")?.replaceChildren(...paragraphs);
}

const getErrorMessage = (error) => catalog.errors[error.code] ?? catalog.errors.server;

/**
 * Show the task's buttons for `actions`, and resolve to the one that is pressed.
 * The first uses the main button, which stays in the page so that it keeps the keyboard's focus.
 */
function waitForAction(mainAction, ...otherActions) {
  const mainButton = getElement("main-action");
  setMainAction(mainAction, catalog.page[mainAction]);
  return new Promise((resolve) => {
    const finish = (action) => {
      mainButton.onclick = null;
      mainButton.focus({ preventScroll: true });
      getElement("other-actions").replaceChildren();
      resolve(action);
    };
    mainButton.onclick = () => finish(mainAction);
    const buttons = otherActions.map((action) => {
      const button = document.createElement("button");
      Object.assign(button, { textContent: catalog.page[action], onclick: () => finish(action) });
      button.dataset.action = action;
      return button;
    });
    getElement("other-actions").replaceChildren(...buttons);
  });
}

/** An `action` of "" disables the main button. */
function setMainAction(action, label) {
  const button = getElement("main-action");
  button.textContent = label;
  button.dataset.action = action;
  button.setAttribute("aria-disabled", !action);
}

/** Resolve to the result of `send(fields)` for the first submission of form `id` that succeeds. */
function waitForSubmission(id, send) {
  const form = getElement(id);
  return new Promise((resolve, reject) => {
    let isSending = false;
    form.onsubmit = async (event) => {
      event.preventDefault();
      if (isSending) return;
      isSending = true;
      try {
        resolve(await send(new URLSearchParams(new FormData(form))));
      } catch (error) {
        if (TRANSIENT_ERRORS.includes(error.code)) showAlert(getErrorMessage(error));
        else reject(error);
      }
      isSending = false;
    };
  });
}

async function recordStep(step) {
  setMainAction("", catalog.page.opening);
  const capture = await startCapture();
  const startTime = performance.now();
  const duration = step.max_seconds * 1000;
  getElement("task").classList.add("is-recording");
  // A screen reader's speech would be recorded, so the only change that it announces is "Stop".
  getElement("prompt").textContent = catalog.tasks[step.audio_type].recording;
  const timer = setInterval(() => {
    getElement("level").value = capture.getLevel();
    getElement("elapsed").value = (performance.now() - startTime) / duration;
  }, METER_INTERVAL_MS);
  const endings = [sleep(duration), capture.interruption.then(() => "interrupted")];
  if (step.audio_type === "silence") {
    setMainAction("", catalog.tasks.silence.recording);
  } else {
    setMainAction("", catalog.page.stop);
    await sleep(MIN_RECORDING_MS);
    endings.push(waitForAction("stop"));
  }
  const ending = await Promise.race(endings);
  clearInterval(timer);
  getElement("main-action").onclick = null;
  getElement("task").classList.remove("is-recording");
  getElement("prompt").textContent = "";
  getElement("level").value = getElement("elapsed").value = 0;
  const recording = await capture.stop();
  if (ending === "interrupted") throw new RecorderError("interrupted");
  return recording;
}

/** Repeat `send` at the patient's request while it fails transiently, so that no audio is lost. */
async function sendUntilAnswered(send) {
  for (;;) {
    setMainAction("", catalog.page.sending);
    try {
      return await send();
    } catch (error) {
      if (!TRANSIENT_ERRORS.includes(error.code)) throw error;
      showAlert(getErrorMessage(error));
      await waitForAction("resend");
      showAlert();
    }
  }
}

async function recordAndUpload(step) {
  const { blob, microphone } = await recordStep(step);
  const path = `recordings/${crypto.randomUUID()}`;
  const headers = { "X-Microphone": encodeURIComponent(JSON.stringify(microphone)) };
  const options = { method: "PUT", body: blob, headers };
  return { path, ...(await sendUntilAnswered(() => callApi(`${path}?step=${step.name}`, options))) };
}

function showStep(step, state) {
  const task = catalog.tasks[step.audio_type];
  const repetitions = state.steps.filter((other) => other.audio_type === step.audio_type);
  const position = { number: repetitions.indexOf(step) + 1, count: repetitions.length };
  const suffix = repetitions.length > 1 ? ` (${formatMessage(task.repetition, position)})` : "";
  const progress = { number: state.steps.indexOf(step) + 1, count: state.steps.length + 1 };
  getElement("task").dataset.step = step.name;
  getElement("task-progress").textContent = formatMessage(catalog.page.progress, progress);
  getElement("task-title").textContent = task.title + suffix;
  getElement("instruction").textContent = task.instruction;
  getElement("sentences").textContent = step.audio_type === "phrase" ? state.sentences : "";
  getElement("elapsed").hidden = !step.is_timed;
  showScreen("task");
}

/** Resolve once the server has accepted a recording of `step`. */
async function runStep(step, state) {
  showStep(step, state);
  let actions = ["start"];
  let upload;
  for (;;) {
    const action = await waitForAction(...actions);
    showAlert();
    try {
      if (action === "copy_link") {
        await navigator.clipboard.writeText(location.href);
        showAlert(catalog.page.copied);
      } else if (action === "recheck") {
        await runStep(state.steps[0], state);
        showStep(step, state);
        actions = ["start"];
      } else if (action === "override") {
        await sendUntilAnswered(() => callApi(`${upload.path}/accept`, { method: "POST" }));
        return;
      } else {
        upload = await recordAndUpload(step);
        if (upload.is_accepted) return;
        // One instruction at a time: the first problem often causes the others.
        const messages = [catalog.problems[upload.problems[0]] ?? catalog.problems.other];
        actions = ["again"];
        if (upload.problems.includes("too_noisy")) actions.push("recheck");
        if (upload.can_override) {
          actions.push("override");
          messages.push(catalog.page.can_override);
        }
        showAlert(...messages);
      }
    } catch (error) {
      if (FINAL_ERRORS.includes(error.code) || error.code === "no_consent") throw error;
      showAlert(action === "copy_link" ? location.href : getErrorMessage(error));
      const isMicrophoneError = ["denied", "no_microphone"].includes(error.code);
      actions = isMicrophoneError ? ["start", "copy_link"] : ["again"];
    }
  }
}

async function sendRating(fields) {
  try {
    return await callApi("finish", { method: "POST", body: fields });
  } catch (error) {
    if (error.code === "used_link") return {}; // an earlier attempt arrived, but its reply did not
    throw error;
  }
}

async function showScore() {
  const paragraph = getElement("score");
  paragraph.textContent = catalog.page.score_pending;
  let reply;
  do {
    await sleep(SCORE_POLL_MS);
    reply = await callApi("score").catch(() => ({ score: null }));
  } while (reply.is_pending);
  paragraph.textContent =
    reply.score === null ? catalog.page.no_score : formatMessage(catalog.page.score, reply);
}

async function runVisit() {
  let state = await callApi("state");
  if (!state.has_consent) {
    showScreen("consent");
    state = await waitForSubmission("consent-form", (body) =>
      callApi("consent", { method: "POST", body }),
    );
  }
  if (state.language !== language) {
    location.replace(`../${state.language}/#${token}`);
    return;
  }
  const steps = state.steps.filter((step) => state.missing_steps.includes(step.name));
  if (steps.length === state.steps.length) {
    showScreen("preparation");
    await waitForSubmission("preparation-form", () => {});
  }
  for (const step of steps) await runStep(step, state);
  const count = state.steps.length + 1;
  getElement("rating-progress").textContent = formatMessage(catalog.page.progress, {
    number: count,
    count,
  });
  showScreen("rating");
  const reply = await waitForSubmission("rating-form", sendRating);
  showScreen("done");
  if (reply.visit_path) {
    Object.assign(getElement("visit-link"), { href: reply.visit_path, hidden: false });
  }
  if (reply.has_score) await showScore();
}

for (const link of document.querySelectorAll("a[hreflang]")) link.hash = token;
addEventListener("hashchange", () => location.reload()); // another link in the same tab
getElement("reload").onclick = () => location.reload();

runVisit().catch((error) => {
  if (error.code === "no_consent") return location.reload(); // the visit was closed as abandoned
  getElement("failure-message").textContent = getErrorMessage(error);
  getElement("reload").hidden = FINAL_ERRORS.includes(error.code);
  showScreen("failure");
});
