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

async function openMicrophone() {
  if (!navigator.mediaDevices) throw new Error("Browsers allow the microphone only on localhost or HTTPS.");
  return navigator.mediaDevices.getUserMedia({ audio: CONSTRAINTS }).catch((error) => {
    throw new Error(ADVICE[error.name] ?? `The microphone cannot be opened: ${error.message}`);
  });
}

// Gives the function that stops it. However it stops, the microphone is released before `onStop` is called.
export async function listen(options, { onLevel, onSpeech, onResult, onStop }) {
  const media = await openMicrophone();
  let context, socket, isStopped, isExplained;

  function stop() {
    if (isStopped) return;
    isStopped = true;
    media.getTracks().forEach((track) => track.stop());
    context?.close();
    if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ type: "flush" }));
    else if (socket?.readyState === WebSocket.CONNECTING) close();
    onStop();
  }

  function close() {
    isExplained = true;
    socket.close(NORMAL_CLOSURE);
  }

  try {
    context = new AudioContext();
    await context.audioWorklet.addModule("page/capture.js");
    socket = openStream({ sample_rate: context.sampleRate, ...options });
  } catch (error) {
    stop();
    throw new Error(`Listening cannot start: ${error.message} Check that the server is running.`);
  }
  const sound = new LiveSound(context.sampleRate);
  const capture = new AudioWorkletNode(context, "capture", { numberOfOutputs: 0 });
  capture.port.onmessage = ({ data: chunk }) => {
    if (isStopped || socket.readyState !== WebSocket.OPEN) return;
    socket.send(chunk);
    sound.add(chunk);
    onLevel(Math.sqrt(peak(chunk) / 32768));
  };
  const handlers = {
    ready: () => isStopped || context.createMediaStreamSource(media).connect(capture),
    speech: ({ active }) => isStopped || onSpeech(active),
    result: (result) => onResult(result, sound),
    done: close,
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
  function fail(cause) {
    if (!isStopped) complain(cause);
    stop();
  }
  media.getTracks()[0].onended = () => fail("The microphone was disconnected or blocked.");
  // Firefox processes no sound at all on a machine that has no output for it.
  const checkStarted = () => context.state === "running" || fail("The browser's audio does not start. Connect speakers or headphones.");
  setTimeout(checkStarted, 1000 * START_SECONDS);
  return stop;
}
