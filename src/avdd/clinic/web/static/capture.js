// Lossless microphone capture, with the browser's voice processing turned off.

const CONSTRAINTS = {
  audio: {
    echoCancellation: false,
    noiseSuppression: false,
    autoGainControl: false,
    voiceIsolation: false,
    channelCount: 1,
  },
};
// MediaRecorder is preferred: under CPU load an AudioWorklet inserts gaps that read as voice breaks.
const LOSSLESS_TYPES = ["audio/webm;codecs=pcm", "audio/mp4;codecs=alac"];
const METER_RANGE_DB = 60;

/** A failure whose `code` is a key of the catalog's `errors`. */
export class RecorderError extends Error {
  constructor(code) {
    super(code);
    this.code = code;
  }
}

/**
 * Open the microphone and start recording.
 *
 * Returns `getLevel()`, from 0 to 1; `stop()`, which resolves to `{blob, microphone}` and releases
 * the microphone; and `interruption`, which resolves if a call or a hidden page silences the track.
 */
export async function startCapture() {
  // Safari starts an AudioContext only during a user gesture, so it precedes the first await.
  const context = new AudioContext();
  const listeners = new AbortController();
  let stream;
  const release = () => {
    listeners.abort();
    for (const track of stream?.getTracks() ?? []) track.stop();
    context.close();
  };
  try {
    stream = await navigator.mediaDevices.getUserMedia(CONSTRAINTS);
    const [track] = stream.getAudioTracks();
    const source = context.createMediaStreamSource(stream);
    const mimeType = LOSSLESS_TYPES.find((type) => globalThis.MediaRecorder?.isTypeSupported(type));
    const stopRecorder = mimeType
      ? startMediaRecorder(stream, mimeType)
      : await startWorklet(context, source);
    context.resume();
    const wakeLock = navigator.wakeLock?.request("screen").catch(() => null);
    const microphone = { label: track.label, recorder: mimeType ?? "worklet", ...track.getSettings() };
    delete microphone.deviceId;
    delete microphone.groupId;
    return {
      getLevel: createLevelMeter(context, source),
      interruption: waitForInterruption(track, listeners.signal),
      async stop() {
        try {
          return { blob: await stopRecorder(), microphone };
        } finally {
          release();
          wakeLock?.then((lock) => lock?.release());
        }
      },
    };
  } catch (error) {
    release();
    throw new RecorderError(error.name === "NotAllowedError" ? "denied" : "no_microphone");
  }
}

function waitForInterruption(track, signal) {
  return new Promise((resolve) => {
    track.addEventListener("mute", resolve, { signal });
    track.addEventListener("ended", resolve, { signal });
    document.addEventListener("visibilitychange", () => document.hidden && resolve(), { signal });
  });
}

function createLevelMeter(context, source) {
  const analyser = new AnalyserNode(context, { fftSize: 4096 });
  source.connect(analyser);
  const samples = new Float32Array(analyser.fftSize);
  return () => {
    analyser.getFloatTimeDomainData(samples);
    const peak = samples.reduce((maximum, sample) => Math.max(maximum, Math.abs(sample)), 0);
    return Math.max(0, 1 + (20 * Math.log10(peak)) / METER_RANGE_DB);
  };
}

function startMediaRecorder(stream, mimeType) {
  const recorder = new MediaRecorder(stream, { mimeType });
  const chunks = [];
  recorder.addEventListener("dataavailable", (event) => chunks.push(event.data));
  const stopped = new Promise((resolve) => recorder.addEventListener("stop", resolve));
  recorder.start();
  return async () => {
    if (recorder.state !== "inactive") recorder.stop();
    await stopped;
    return new Blob(chunks, { type: mimeType });
  };
}

async function startWorklet(context, source) {
  await context.audioWorklet.addModule(new URL("worklet.js", import.meta.url));
  const node = new AudioWorkletNode(context, "sample-forwarder");
  const chunks = [];
  node.port.onmessage = (event) => chunks.push(event.data);
  source.connect(node).connect(context.destination); // the node outputs zeros
  return async () => encodeWav(chunks, context.sampleRate);
}

/** Return the Float32Array `chunks` as a mono WAV file. */
function encodeWav(chunks, sampleRate) {
  const byteCount = chunks.reduce((sum, chunk) => sum + chunk.byteLength, 0);
  const [ieeeFloat, channelCount, bytesPerFrame, bitsPerSample] = [3, 1, 4, 32];
  return new Blob(
    [
      "RIFF",
      Uint32Array.of(36 + byteCount),
      "WAVEfmt ",
      Uint32Array.of(16),
      Uint16Array.of(ieeeFloat, channelCount),
      Uint32Array.of(sampleRate, sampleRate * bytesPerFrame),
      Uint16Array.of(bytesPerFrame, bitsPerSample),
      "data",
      Uint32Array.of(byteCount),
      ...chunks,
    ],
    { type: "audio/wav" },
  );
}
