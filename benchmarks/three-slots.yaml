# The shape of Fluent Speech Commands: an action, an object and a location. Most actions go with most objects,
# so that neither gives the other away.
language: en
intents:
  Control:
    data:
      - sentences:
          - "[please] {action} the {object} [in the {location}]"
          - "(can|could) you {action} the [{location}] {object}"
          - "in the {location}, {action} the {object}"
lists:
  action:
    values:
      - {in: "(turn on|switch on|start)", out: activate}
      - {in: "(turn off|switch off|stop)", out: deactivate}
      - {in: "(turn up|raise|increase)", out: increase}
      - {in: "(turn down|lower|decrease)", out: decrease}
      - {in: "(check|test)", out: check}
      - {in: "(reset|restart)", out: reset}
  object:
    values:
      - {in: "light[s]", out: lights}
      - lamp
      - fan
      - {in: "(heat|heating|heater)", out: heat}
      - music
      - radio
      - {in: "(TV|television)", out: television}
      - speaker
      - alarm
      - screen
  location:
    values: [kitchen, bedroom, bathroom, garage]
