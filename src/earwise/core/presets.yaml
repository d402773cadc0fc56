# Every preset starts from the default of its job.
default:
  summary: The best method that the data allows, on Whisper's frozen encoder.
  commands:
    encoder: {noise_adapter: true}
    pdse: {fraction: 0}  # It has shown no gain on this model: see docs/papers.md.
    training: {cpu_mixed_precision: true, checks: 5}
  conversations:
    threshold: 0.35
    augmentation: {noise_ratio_db: [10, 35], telephone_share: 0.5}
    training: {epochs: 14, min_steps: 200, batch_size: 4, learning_rate: 0.001, muon_learning_rate: 0.003}

fast:
  summary: No recogniser. It is faster and far smaller, and takes many more near misses for commands.
  commands:
    second_pass: 0

accurate:
  summary: A far larger and slower recogniser, which downloads once (up to 2.5 GB).
  commands:
    recogniser: {english: nvidia/parakeet-ctc-0.6b, fallback: openai/whisper-small}
  conversations:
    recogniser: {english: nvidia/parakeet-ctc-0.6b, multilingual: openai/whisper-small}

small:
  summary: Whisper's tiny size in every language, for a small machine. Far less accurate where the default is Parakeet.
  commands:
    recogniser: {english: tiny, multilingual: tiny}

quick:
  summary: Less synthetic speech and shorter training, for a first try. Less accurate on real voices.
  commands:
    synthesis: {sentences: 600, other_speech: 200, noises: 150}
  conversations:
    augmentation: {copies: 1}
    conversation: {members: 1}
    training: {epochs: 8}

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

hier-lstm:
  summary: The second paper's size, with its LSTM speech encoder trained from scratch. For a GPU and a large corpus.
  conversations:
    encoder: {name: lstm, layers: 6, size: {width: 1280, dropout: 0.1}}
    text: {name: google-bert/bert-base-uncased, tuned_layers: 12}
    conversation: {width: 768, heads: 12, feed_forward_ratio: 4, layers: 4, stacked_frames: 1, utterance_blocks: 0,
      drop_frame: 256, feature_dropout: 0, history_dropout: 0}
    training: {epochs: 20, learning_rate: 0.0002, muon_learning_rate: 0, encoder_learning_rate: 0.00002}

pdse-baseline:
  summary: The first paper's Conformer, trained from scratch, without PDSE. For a GPU and a large corpus.
  commands: &first-paper
    encoder:
      name: conformer
      layers: 2
      size: &conformer
        {width: 552, heads: 8, feed_forward_ratio: 4, dropout: 0.1, batch_norm: true, relative_positions: true}
    slots:
      <<: *conformer
      stacked_frames: 1
      shared_blocks: 0
      decoder_stride: 1
      decoder: {attention: true, kernel: 11}
      decoders: {object: {attention: false, kernel: 31}}
      feature_dropout: 0
      frame_masking: 0
      label_smoothing: 0
    pdse: {fraction: 0}
    training: {epochs: 20, min_steps: 2000, learning_rate: 0.0003, muon_learning_rate: 0, weight_decay: 0.01,
      cpu_mixed_precision: false, checks: 10}

pdse-object:
  summary: The same with PDSE on the object decoder.
  commands:
    <<: *first-paper
    pdse: {fraction: 0, fractions: {object: 0.25}, adversaries: {object: action}}

pdse:
  summary: The same with PDSE on the action and object decoders, the first paper's best system.
  commands:
    <<: *first-paper
    pdse: {fraction: 0, fractions: {action: 0.5, object: 0.25}, adversaries: {object: action, action: object}}
