// Forwards channel 0 to the page, for browsers whose MediaRecorder has no lossless codec.

registerProcessor(
  "sample-forwarder",
  class extends AudioWorkletProcessor {
    process([[channel]]) {
      if (channel) this.port.postMessage(channel.slice());
      return true;
    }
  },
);
