# Home Assistant's sentence templates: (a|b) is a choice, [a] is optional, {a} is a list and <a> is a rule.
language: en
intents:
  SwitchLights:
    data:
      - sentences:
          - "(turn|switch) {state} the {room} <lights>"
          - "(turn|switch) the {room} <lights> {state}"
          - "(turn|switch) {state} the <lights> in the {room}"
  SetTimer:
    data:
      - sentences:
          - "(set|start) a timer for {minutes} minutes"
          - "[(set|start) a] {minutes} minute timer"
  GetTime:
    data:
      - sentences:
          - "(what time is it|what's the time|tell me the time)"
expansion_rules:
  lights: "light[s]"
lists:
  state:
    values: ["on", "off"]  # Without quotes, Home Assistant reads these as booleans.
  room:
    values:
      - kitchen
      - bedroom
      - bathroom
      - in: "(living room|lounge)"
        out: living room
  minutes:
    range: {from: 1, to: 20}
skip_words: [please]
