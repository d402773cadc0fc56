# Every preset starts from the default of its job.
default:
  summary: The best method that the data allows, on Whisper's frozen encoder.
  commands: {}
  conversations:
    threshold: 0.4
    augmentation: {noise_ratio_db: [10, 35], telephone_share: 0.5}
    training: {epochs: 16, min_steps: 400, batch_size: 4, learning_rate: 0.001}

quick:
  summary: Less synthetic speech and shorter training, for a first try. Less accurate on real voices.
  commands:
    synthesis: {sentences: 600, other_speech: 200, noises: 150}
    training: {min_steps: 600}
  conversations:
    training: {epochs: 8, min_steps: 250}

hier-s:
  summary: Spoken history, trained on speech alone.
  conversations:
    conversation: {inputs: speech}

hier-t:
  summary: Written history. It needs no audio, and predicts from text.
  conversations:
    conversation: {inputs: text}

hier-st:
  summary: Spoken history, co-trained with text. It predicts from speech alone.
  conversations:
    conversation: {inputs: both}
