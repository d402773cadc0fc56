// The microphone, and what was heard, to draw and play again.

const KEPT_SECONDS = 600;
const DRAWN_BYTES = 10e6; // Drawing a file decodes all of it.
const MARGIN_SECONDS = 0.2;

const player = new Audio();
let stopPlaying = () => {};

export async function openMicrophone(onChunk) {
  if (!navigator.mediaDevices) throw new Error("Browsers allow the microphone only on localhost or HTTPS.");
  const audio = { channelCount: 1, echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const media = await navigator.mediaDevices.getUserMedia({ audio });
  const context = new AudioContext();
  await context.audioWorklet.addModule("page/capture.js");
  const capture = new AudioWorkletNode(context, "capture", { numberOfOutputs: 0 });
  capture.port.onmessage = ({ data }) => onChunk(data);
  return {
    sampleRate: context.sampleRate,
    start: () => context.createMediaStreamSource(media).connect(capture),
    close() {
      media.getTracks().forEach((track) => track.stop());
      if (context.state !== "closed") context.close();
    },
  };
}

function play(blob, start, end, onEnd) {
  stopPlaying();
  const url = URL.createObjectURL(blob);
  const timer = setInterval(() => (player.currentTime >= end || player.ended || player.error) && stopPlaying(), 30);
  stopPlaying = () => {
    stopPlaying = () => {};
    clearInterval(timer);
    player.pause();
    URL.revokeObjectURL(url);
    onEnd();
  };
  player.src = url;
  player.currentTime = start;
  return player.play().catch((error) => {
    if (error.name !== "AbortError") throw new Error("This browser cannot play that file.");
  });
}

export class FileSound {
  constructor(file) {
    this.file = file;
  }

  play(start = 0, end = Infinity, onEnd = () => {}) {
    return play(this.file, start, end, onEnd);
  }

  async samples() {
    if (this.file.size > DRAWN_BYTES) return [];
    const decoding = new OfflineAudioContext(1, 1, 8000).decodeAudioData(await this.file.arrayBuffer());
    return decoding.then((buffer) => buffer.getChannelData(0), () => []);
  }
}

export class LiveSound {
  chunks = [];
  dropped = 0; // chunks

  constructor(sampleRate) {
    this.sampleRate = sampleRate;
  }

  add(chunk) {
    if (this.chunks.push(chunk) * chunk.length > KEPT_SECONDS * this.sampleRate) {
      this.chunks.shift();
      this.dropped++;
    }
  }

  samples(start, end) {
    const size = this.chunks[0].length;
    const index = (seconds) => Math.max(Math.round((seconds * this.sampleRate) / size) - this.dropped, 0);
    const chunks = this.chunks.slice(index(start - MARGIN_SECONDS), index(end + MARGIN_SECONDS));
    const samples = new Int16Array(chunks.length * size);
    chunks.forEach((chunk, number) => samples.set(chunk, number * size));
    return samples;
  }

  play(start, end, onEnd = () => {}) {
    const samples = this.samples(start, end);
    const [bytes, rate] = [samples.byteLength, this.sampleRate];
    const numbers = (...values) => new Uint32Array(values);
    const monoPcm = [numbers(16), new Uint16Array([1, 1]), numbers(rate, 2 * rate), new Uint16Array([2, 16])];
    const wav = new Blob(["RIFF", numbers(36 + bytes), "WAVEfmt ", ...monoPcm, "data", numbers(bytes), samples]);
    return play(wav, 0, Infinity, onEnd);
  }
}

export function peak(samples) {
  return samples.reduce((most, sample) => Math.max(most, Math.abs(sample)), 0);
}

// `levels(count)` gives the heights of that many bars, from 0 to 1.
export function drawBars(canvas, levels) {
  const step = 5 * devicePixelRatio;
  const width = (canvas.width = canvas.clientWidth * devicePixelRatio);
  const height = (canvas.height = canvas.clientHeight * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.fillStyle = getComputedStyle(canvas).color;
  levels(Math.floor(width / step)).forEach((level, index) => {
    const tall = Math.max(level * height, step / 2);
    pen.roundRect(index * step, (height - tall) / 2, step / 2, tall, step / 4);
  });
  pen.fill();
}

export function drawWave(canvas, samples) {
  const top = peak(samples) || 1;
  drawBars(canvas, (count) => {
    const size = samples.length / count;
    return Array.from({ length: count }, (_, bar) => peak(samples.slice(bar * size, (bar + 1) * size)) / top);
  });
}
