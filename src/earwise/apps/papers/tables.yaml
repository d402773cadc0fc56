# A row is a preset with some settings changed. `paper` is the published figure, in per cent.
# Settings apply in this order: preset, the row's `parts` at the chosen size, `published`, `recorded`, the row, --config.

published:
  int8: false
  trim_silence: false
  threshold: 0.5
  synthesis: {near_misses: 0, scrambled: 0, other_speech: 0, noises: 0}
  conversation: {hidden_speakers: 0, tune_thresholds: false, members: 1, trial: false, drop_frame: 256}

# The papers train on their recordings as they are. Synthetic voices are augmented.
recorded:
  augmentation: {copies: 0}

parts:
  default:
    full: {}
    small: {synthesis: {sentences: 600, other_speech: 200, noises: 150}}
    tiny:
      synthesis: {sentences: 60, other_speech: 10, noises: 10}
      training: &tiny-training {epochs: 1, min_steps: 40, checks: 2, learning_rate: 0.003}
  conformer:
    full: {synthesis: {sentences: 8000}}  # With their two augmented copies, about as many clips as the paper has.
    small:
      synthesis: {sentences: 6000}
      augmentation: {copies: 1}
      encoder: {channels: 16, size: &small-conformer {width: 64, heads: 2, feed_forward_ratio: 2, dropout: 0}}
      slots: *small-conformer
      training: {epochs: 1, min_steps: 3000, batch_size: 32, checks: 4, learning_rate: 0.002, muon_learning_rate: 0.004}
    tiny:
      synthesis: {sentences: 60}
      encoder: {layers: 1, size: &tiny-conformer {width: 32, heads: 2, feed_forward_ratio: 1}}
      slots: *tiny-conformer
      training: *tiny-training
  hierarchy:
    full:
      text: {name: google-bert/bert-base-uncased, tuned_layers: 12}
      conversation: {width: 768, heads: 12, feed_forward_ratio: 4, layers: 4, feature_dropout: 0, history_dropout: 0}
      training: {epochs: 20, learning_rate: 0.0002, muon_learning_rate: 0, encoder_learning_rate: 0.00002}
    small:
      text: {tuned_layers: 1}
      training: {epochs: 4, min_steps: 200, batch_size: 2, checks: 4}
    tiny:
      text: {layers: 1}
      conversation: {width: 32, heads: 2}
      training: *tiny-training
  tuned-whisper:
    full: {encoder: {tuned_layers: 4}}
    small: {encoder: {tuned_layers: 1}}
    tiny: {encoder: {layers: 1, tuned_layers: 1}}
  joined: {full: &eight {text: {joined_turns: 8}}, small: *eight, tiny: *eight}
  lstm:
    full:
      encoder: {name: lstm, layers: 6, size: {width: 1280, dropout: 0.1}}
      conversation: &no-blocks {stacked_frames: 1, utterance_blocks: 0}
    small:
      encoder: {name: lstm, layers: 2, size: {width: 192, dropout: 0.1}}
      conversation: *no-blocks
      training: {min_steps: 800}
    tiny: {encoder: {name: lstm, layers: 1, size: {width: 32}}, conversation: *no-blocks}

tables:
  II:
    title: First paper, Table II
    rows:
      Baseline: &baseline {preset: pdse-baseline, parts: [conformer], paper: 0.82}
      PDSE_A_O: {preset: pdse, parts: [conformer], paper: 0.53}
      PDSE_O: &object {preset: pdse-object, parts: [conformer], paper: 0.58}
  III:
    title: First paper, Table III
    rows:
      Baseline: *baseline
      L_sp: {<<: *object, paper: 0.74, settings: {pdse: {l_adv_a: 0, l_adv_e: 0}}}
      L_adv_a+L_adv_e: {<<: *object, paper: 0.87, settings: {pdse: {l_sp: 0}}}
      L_sp+L_adv_e: {<<: *object, paper: 0.81, settings: {pdse: {l_adv_a: 0}}}
      PDSE_O: *object
  IV:
    title: First paper, Table IV (e_D of 552, 276, 138 and 69 at full size)
    rows:
      Baseline: *baseline
      whole: {<<: *object, paper: 0.84, settings: {pdse: {fractions: {object: 1}}}}
      half: {<<: *object, paper: 0.92, settings: {pdse: {fractions: {object: 0.5}}}}
      quarter: *object
      eighth: {<<: *object, paper: 0.69, settings: {pdse: {fractions: {object: 0.125}}}}
  pdse-default:
    title: PDSE on Earwise's default model (not in the paper)
    published: false
    rows:
      without: {preset: default, parts: [default], settings: {pdse: {fraction: 0}}}
      with: {preset: default, parts: [default], settings: {pdse: {fraction: 0.25}}}
  gold:
    title: Second paper, with gold transcripts
    rows:
      1T:
        system: BERT on the utterance
        <<: &text {preset: hier-t, parts: [hierarchy]}
        paper: 56.1
        settings: {conversation: &flat {history: 0, layers: 0}}
      2T:
        <<: &joined {preset: hier-t, parts: [hierarchy, joined]}
        system: BERT on the context
        paper: 63.5
        settings: {conversation: *flat}
      3T: {<<: *text, system: HIER-T, paper: 63.3}
      1C: &cascade
        <<: *joined
        system: Recogniser, then BERT on the context
        paper: 62.2
        against: 2T
        # A larger Whisper stands in for the recogniser that the paper tunes to the corpus.
        settings: {conversation: *flat, text: &heard {cascade: true, recogniser: base}}
      2C: {<<: *text, system: "Recogniser, then HIER-T", paper: 61.3, against: 3T, settings: {text: *heard}}
      1E: {preset: hier-s, parts: [hierarchy, lstm], system: LSTM on the utterance, against: 1W, paper: 54.0, settings: {conversation: *flat}}
      1W:
        <<: &speech {preset: hier-s, parts: [hierarchy, tuned-whisper]}
        system: Whisper on the utterance
        settings: {conversation: *flat}
      2E: {<<: *speech, system: HIER-S, against: 1W, paper: 58.3}
      3E:
        <<: &both {preset: hier-st, parts: [hierarchy, tuned-whisper]}
        system: HIER-ST
        against: 2E
        paper: 59.0
        settings: {conversation: {l_euc: 0, l_con: 0}}
      4E: {<<: *both, system: HIER-ST + L_EUC, against: 3E, paper: 60.3, settings: {conversation: {l_euc: 0.1, l_con: 0}}}
      5E: {<<: *both, system: HIER-ST + L_CON, against: 3E, paper: 61.7, settings: {conversation: &con {l_euc: 0, l_con: 1}}}
      6E: {<<: *both, system: HIER-ST + both, against: 3E, paper: 60.9, settings: {conversation: {l_euc: 0.1, l_con: 1}}}
      7E:
        <<: *both
        system: 5E with an LSTM over the turns
        against: 5E
        paper: 61.3
        settings: {conversation: {<<: *con, encoder: lstm, layers: 1}}
  no-gold:
    title: Second paper, without gold transcripts
    rows:
      3C: {<<: *cascade, paper: 50.3, against: 8E, off_the_shelf: true}
      8E: {preset: hier-s, parts: [hierarchy], system: HIER-S, against: 8E, paper: 57.7}
      9E:
        <<: &frozen {preset: hier-st, parts: [hierarchy]}
        system: 5E on recognised text
        against: 8E
        paper: 60.3
        off_the_shelf: true
        settings: {conversation: *con, text: {recognised: true}}
      10E: {<<: *frozen, system: 5E on gold text, against: 8E, paper: 61.7, settings: {conversation: *con}}
  dropframe:
    title: Second paper, DropFrame (published training times are 4, 8, 25 and 27)
    rows:
      "64": {<<: &lstm {preset: hier-s, parts: [hierarchy, lstm]}, against: all, paper: 56.5, settings: {conversation: {drop_frame: 64}}}
      "256": {<<: *lstm, against: all, paper: 61.7, settings: {conversation: {drop_frame: 256}}}
      "1024": {<<: *lstm, against: all, paper: 60.2, settings: {conversation: {drop_frame: 1024}}}
      all: {<<: *lstm, against: all, paper: 59.9, settings: {conversation: {drop_frame: 0}}}
