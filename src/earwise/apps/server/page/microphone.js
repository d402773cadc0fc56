// Streams the microphone to the server.

import { openStream } from "./server.js";
import { complain } from "./shell.js";
import { LiveSound, peak } from "./sound.js";

const NORMAL_CLOSURE = 1000;
const START_SECONDS = 10;
// Asked for one channel, a browser gives the left one and not the mix.
const CONSTRAINTS = { channelCount: { ideal: 2 }, echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const ADVICE = {
  NotAllowedError:
    "The microphone is blocked. Allow it for this site, by the icon beside the address, and for this browser in your system's " +
    "privacy settings. Then press the button again.",
  NotFoundError: "No microphone was found. Connect one and press the button again, or choose a file.",
  NotReadableError: "The microphone cannot be opened. Close other programs that use it, and press the button again.",
};

// The worklet is loaded first, so that the first word is not lost while it loads.
async function openMicrophone() {
  if (!navigator.mediaDevices) throw new Error("Browsers allow the microphone only on localhost or HTTPS.");
  const context = new AudioContext();
  try {
    await context.audioWorklet.addModule("page/capture.js");
    const capture = new AudioWorkletNode(context, "capture", { numberOfOutputs: 0 });
    return { context, capture, media: await navigator.mediaDevices.getUserMedia({ audio: CONSTRAINTS }) };
  } catch (error) {
    context.close();
    throw new Error(ADVICE[error.name] ?? `The microphone cannot be opened: ${error.message}`);
  }
}

// Gives the function that stops it. However it stops, the microphone is released before `onStop` is called.
export async function listen(options, { onLevel, onSpeech, onResult, onStop }) {
  const { context, capture, media } = await openMicrophone();
  const source = context.createMediaStreamSource(media);
  const socket = openStream({ sample_rate: context.sampleRate, ...options });
  const sound = new LiveSound(context.sampleRate);
  const unsent = []; // what is said before the stream has opened
  let isStopped, isExplained;

  function send(...messages) {
    unsent.push(...messages);
    if (socket.readyState === WebSocket.OPEN) for (const message of unsent.splice(0)) socket.send(message);
  }

  function stop() {
    if (isStopped) return;
    isStopped = true;
    media.getTracks().forEach((track) => track.stop());
    source.disconnect();
    context.close();
    send(JSON.stringify({ type: "flush" }));
    onStop();
  }

  function fail(cause) {
    if (!isStopped) complain(cause);
    stop();
  }

  source.connect(capture);
  capture.port.onmessage = ({ data: chunk }) => {
    if (isStopped) return;
    send(chunk);
    sound.add(chunk);
    onLevel(Math.sqrt(peak(chunk) / 32768));
  };
  const handlers = {
    ready: () => send(),
    speech: ({ active }) => isStopped || onSpeech(active),
    result: (result) => onResult(result, sound),
    done() {
      isExplained = true;
      socket.close(NORMAL_CLOSURE);
    },
    error({ detail }) {
      isExplained = true;
      complain(detail);
    },
  };
  let failure = "The server did not open a stream. If it is behind a proxy, that must pass WebSockets on.";
  socket.onopen = () => (failure = "The connection to the server was lost.");
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    handlers[message.type](message);
  };
  socket.onclose = () => {
    if (!isExplained) complain(failure);
    stop();
  };
  media.getTracks()[0].onended = () => fail("The microphone was disconnected or blocked.");
  // Firefox processes no sound at all on a machine that has no output for it.
  const checkStarted = () => context.state === "running" || fail("The browser's audio does not start. Connect speakers or headphones.");
  setTimeout(checkStarted, 1000 * START_SECONDS);
  return stop;
}
