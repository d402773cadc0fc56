default:
  summary: Slot decoders with PDSE on Whisper's frozen encoder.
  settings: {}

quick:
  summary: A third of the synthetic speech, for trying out a commands file. Less accurate on real voices.
  settings:
    synthesis: {sentences: 600, other_speech: 200, noises: 150}
    augmentation: {copies: 2}
    training: {min_steps: 600}
