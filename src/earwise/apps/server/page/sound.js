// What was heard, to draw and play again. A sound's `excerpt(turn)` gives a blob, and the times to play of it.

import { fetchBlob } from "./server.js";

const KEPT_SECONDS = 600;
const DRAWN_BYTES = 10e6; // Drawing a file decodes all of it.
const MARGIN_SECONDS = 0.2;
const FINISHED = Symbol();

let playing; // What plays or is being loaded. There is never more than one.

export function stopPlaying() {
  playing?.abort();
}

// Plays a turn, and marks `controls` meanwhile. If they are marked already, it stops instead.
// Tells at last whether the turn was played to its end.
export async function togglePlaying(sound, turn, controls) {
  const wasPlaying = controls[0].classList.contains("playing");
  stopPlaying();
  if (wasPlaying) return false;
  const playback = (playing = new AbortController());
  const atEnd = (action) => playback.signal.addEventListener("abort", action);
  const mark = (isPlaying) => controls.forEach((node) => (node.ariaPressed = node.classList.toggle("playing", isPlaying)));
  mark(true);
  atEnd(() => mark(false));
  try {
    const { blobs, start = 0, end = Infinity } = await sound.excerpt(turn);
    playback.signal.throwIfAborted();
    const players = blobs.map((blob) => Object.assign(new Audio(URL.createObjectURL(blob)), { currentTime: start }));
    const isOver = (player) => player.currentTime >= end || player.ended;
    const timer = setInterval(() => {
      if (!controls[0].isConnected) playback.abort();
      else if (players.every(isOver)) playback.abort(FINISHED);
    }, 30);
    const ended = new Promise((resolve, reject) => {
      atEnd(resolve);
      for (const player of players) player.onerror = () => reject(player.error);
    });
    atEnd(() => {
      clearInterval(timer);
      players.forEach(release);
    });
    await Promise.all([...players.map((player) => player.play()), ended]);
  } catch (error) {
    const wasStopped = playback.signal.aborted;
    playback.abort();
    // A browser plays nothing until the user has touched the page.
    if (!wasStopped && error.name !== "NotAllowedError") throw new Error(`It cannot be played. ${error.message}`);
  }
  return playback.signal.reason === FINISHED;
}

function release(player) {
  const url = player.src;
  player.removeAttribute("src");
  player.load();
  URL.revokeObjectURL(url);
}

async function isPlayable(file) {
  if ((await file.slice(0, 4).text()) === "RIFX") return false; // A browser may play these big-endian samples as noise.
  const probe = Object.assign(new Audio(URL.createObjectURL(file)), { preload: "metadata" });
  return new Promise((resolve) => {
    probe.onloadedmetadata = probe.onerror = () => {
      resolve(!probe.error);
      release(probe);
    };
  });
}

// The files of one recording, which start at the same moment.
export class FileSound {
  constructor(files) {
    this.files = files;
  }

  // The server converts what the browser cannot play.
  async #playable() {
    const convert = async (file) => ((await isPlayable(file)) ? file : fetchBlob("page/wav", { body: file.slice() }));
    this.blobs ??= Promise.all(this.files.map(convert));
    return this.blobs.catch((error) => {
      this.blobs = undefined;
      throw error;
    });
  }

  async excerpt({ start, end }) {
    return { blobs: await this.#playable(), start, end };
  }

  async samples() {
    if (this.files[0].size > DRAWN_BYTES) return [];
    const [blob] = await this.#playable();
    const buffer = await new OfflineAudioContext(1, 1, 8000).decodeAudioData(await blob.arrayBuffer());
    const channels = Array.from({ length: buffer.numberOfChannels }, (_, index) => buffer.getChannelData(index));
    return channels[0].map((_, index) => channels.reduce((sum, channel) => sum + channel[index], 0));
  }
}

// Turns that the server cuts from its own files.
export const serverSound = {
  excerpt: async ({ id }) => ({ blobs: [await fetchBlob("sound", { query: { id } })] }),
};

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

  async samples({ start, end }) {
    const size = this.chunks[0].length;
    const index = (seconds) => Math.max(Math.round((seconds * this.sampleRate) / size) - this.dropped, 0);
    const chunks = this.chunks.slice(index(start - MARGIN_SECONDS), index(end + MARGIN_SECONDS));
    const samples = new Int16Array(chunks.length * size);
    chunks.forEach((chunk, number) => samples.set(chunk, number * size));
    return samples;
  }

  async excerpt(turn) {
    const samples = await this.samples(turn);
    if (!samples.length) throw new Error(`Only the last ${KEPT_SECONDS / 60} minutes of the microphone are kept.`);
    const [bytes, rate] = [samples.byteLength, this.sampleRate];
    const numbers = (...values) => new Uint32Array(values);
    const monoPcm = [numbers(16), new Uint16Array([1, 1]), numbers(rate, 2 * rate), new Uint16Array([2, 16])];
    return { blobs: [new Blob(["RIFF", numbers(36 + bytes), "WAVEfmt ", ...monoPcm, "data", numbers(bytes), samples])] };
  }
}

addEventListener("keydown", ({ key }) => key === "Escape" && stopPlaying());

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
