# A home's worth of commands, with percentages and timers.
language: en
intents:
  TurnOn:
    data:
      - sentences: ["<turn> on the [{area}] {device}", "<turn> the {device} on [<in_area>]"]
  TurnOff:
    data:
      - sentences: ["<turn> off the [{area}] {device}", "<turn> the {device} off [<in_area>]"]
  SetBrightness:
    data:
      - sentences: ["(set|dim) the [{area}] lights to {percent} percent", "set the brightness [<in_area>] to {percent} percent"]
  SetColour:
    data:
      - sentences: ["(make|turn) the [{area}] lights {colour}", "set the lights [<in_area>] to {colour}"]
  OpenCover:
    data:
      - sentences: ["(open|raise) the {cover} [<in_area>]"]
  CloseCover:
    data:
      - sentences: ["(close|shut|lower) the {cover} [<in_area>]"]
  SetCover:
    data:
      - sentences: ["set the {cover} to {percent} percent"]
  Lock:
    data:
      - sentences: ["lock the {door} door"]
  Unlock:
    data:
      - sentences: ["unlock the {door} door"]
  SetTemperature:
    data:
      - sentences: ["set the (temperature|thermostat) [<in_area>] to {degrees} degrees"]
  GetTemperature:
    data:
      - sentences: ["(what is|what's) the temperature [<in_area>]", "how (warm|cold) is it <in_area>"]
  StartTimer:
    data:
      - sentences:
          - "(set|start) a timer for ({minutes} minutes [and {seconds} seconds]|{seconds} seconds|{hours} hours)"
          - "(set|start) a {minutes} minute timer"
  CancelTimer:
    data:
      - sentences: ["(cancel|stop) (the|my) timer"]
  PauseTimer:
    data:
      - sentences: ["pause (the|my) timer"]
  ExtendTimer:
    data:
      - sentences: ["add {minutes} minutes to (the|my) timer"]
  TimerStatus:
    data:
      - sentences: ["how (much time|long) is left [on the timer]"]
  SetVolume:
    data:
      - sentences: ["set the volume to {percent} [percent]"]
  VolumeUp:
    data:
      - sentences: ["[turn the] volume up", "louder"]
  VolumeDown:
    data:
      - sentences: ["[turn the] volume down", "quieter"]
  Play:
    data:
      - sentences: ["(play|resume) [the] music"]
  Pause:
    data:
      - sentences: ["(pause|stop) the music"]
  NextTrack:
    data:
      - sentences: ["next (song|track)", "skip this (song|track)"]
  GetWeather:
    data:
      - sentences: ["(what is|what's) the weather [like] [today]"]
  GetTime:
    data:
      - sentences: ["what time is it"]
expansion_rules:
  turn: "(turn|switch)"
  in_area: "in the {area}"
lists:
  area: {values: [kitchen, bedroom, bathroom, living room, office, garage, hallway, garden]}
  device: {values: [lights, lamp, fan, heater, television, radio]}
  colour: {values: [red, green, blue, yellow, purple, orange, white]}
  cover: {values: [blinds, curtains, shutters]}
  door: {values: [front, back, side]}
  percent: {range: {from: 0, to: 100}}
  degrees: {range: {from: 10, to: 30}}
  hours: {range: {from: 2, to: 12}}
  minutes: {range: {from: 2, to: 60}}
  seconds: {range: {from: 5, to: 55, step: 5}}
skip_words: [please]
