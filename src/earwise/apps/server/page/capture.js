// Runs on the audio thread, and hands on the mix of the microphone's channels as 16-bit samples.

const CHUNK_SAMPLES = 2048;

class Capture extends AudioWorkletProcessor {
  chunk = new Int16Array(CHUNK_SAMPLES);
  filled = 0;

  process([channels]) {
    for (let index = 0; index < channels[0]?.length; index++) {
      const sample = channels.reduce((sum, channel) => sum + channel[index], 0) / channels.length;
      this.chunk[this.filled++] = Math.max(-1, Math.min(1, sample)) * 32767;
      if (this.filled === CHUNK_SAMPLES) {
        this.port.postMessage(this.chunk.slice());
        this.filled = 0;
      }
    }
    return true;
  }
}

registerProcessor("capture", Capture);
