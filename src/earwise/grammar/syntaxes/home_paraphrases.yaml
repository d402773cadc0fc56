# Everyday wordings that Home Assistant's templates lack, by language, intent and its slot combination.
# Each joins the first block of that combination. They use no rules, since releases rename those.
# {half} is 30, in the language's word for it.
en:
  HassCancelAllTimers:
    default: ["(cancel|stop|clear|delete) (all [[of] (the|my)] timers|every timer)"]
  HassGetCurrentDate:
    default: ["what day is it [today]", "what date is it [today]"]
  HassGetCurrentTime:
    default: ["tell me what time it is"]
  HassGetWeather:
    default: ["(what's|what is|how's|how is) the weather [like] [today|outside|[right] now]"]
    name_only: ["(what's|what is|how's|how is) the weather [like] in {name} [today|[right] now]"]
  HassLightSet:
    area_brightness:
      - "(dim|brighten) [the] {area} light[s] to {brightness} percent"
      - "(set|dim|brighten) the light[s] in [the] {area} to {brightness} percent"
    area_color: ["(set|make|turn|change) [the] {area} light[s] [to] {color}"]
    brightness_only: ["(set|dim|brighten) the lights to {brightness} percent"]
    name_brightness:
      - "(dim|brighten) [the] {name} to {brightness} percent"
      - "turn (on [the] {name}|[the] {name} on) (at|to) {brightness} percent"
  HassSetVolume:
    default: ["volume [to] {volume:volume_level} percent"]
  HassStartTimer:
    hours_minutes: ["[(set|start) a] timer for {timer_hours:hours} hour[s] and a {half:minutes}"]
    minutes_only: ["(set|start) a {half:minutes} hour timer"]
    minutes_seconds: ["[(set|start) a] timer for {timer_minutes:minutes} minute[s] and a {half:seconds}"]
    name_hours: ["(set|start) (a|an) {timer_name:name} timer for {timer_hours:hours} hour[s]"]
    name_minutes: ["(set|start) (a|an) {timer_name:name} timer for {timer_minutes:minutes} minute[s]"]
  HassTimerStatus:
    default: ["how much time is (left|remaining)"]

de:
  HassLightSet:
    name_brightness: ["(stell|setz|dimm)[e] [die|das|den] {name} auf {brightness} Prozent"]

fr:
  HassStartTimer:
    hours_minutes:
      - "[(mets|lance) un] minuteur de {timer_hours:hours} heure[s] et {half:minutes}"
      - "[(mets|lance) un] minuteur de {timer_hours:hours} (h|heure[s]) {timer_minutes:minutes}"
    minutes_only: ["[(mets|lance) un] minuteur d'une {half:minutes} heure"]

it:
  HassStartTimer:
    minutes_only: ["[(imposta|avvia|metti) [un]] timer di {half:minutes} ora"]

nl:
  HassGetWeather:
    default: ["(wat|hoe) is (het [huidige] weer|de weersvoorspelling) [buiten]"]
    name_only: ["(wat|hoe) is (het [huidige] weer|de weersvoorspelling) in {name}"]
  HassLightSet:
    area_brightness:
      - "(maak|zet) ([de|het] {area} helderheid|[de] helderheid (van|in) [de|het] {area}) (naar|op) {brightness} procent"
    area_color:
      - "(maak|zet) ([de|het] {area} kleur|[de] kleur (van|in) [de|het] {area}) (naar|op) {color}"
      - "(maak|zet) [de|het] (lampen|licht|lichten|verlichting) in [de|het] {area} (naar|op) {color}"
    name_brightness:
      - "(maak|zet) ([de|het] {name} helderheid|[de] helderheid van [de|het] {name}) (naar|op) {brightness} procent"
    name_color: ["(maak|zet) ([de|het] {name} kleur|[de] kleur van [de|het] {name}) (naar|op) {color}"]
