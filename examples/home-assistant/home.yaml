language: en
devices:
  light:
    - Desk lamp
    - Kitchen lights
    - {name: Floor lamp, aliases: [reading light]}
  switch: [Coffee machine]
  fan: [Ceiling fan]
  cover: [Garage door, Bedroom blinds]
  lock: [Front door]
  media_player: [TV]
  climate: [Thermostat]
  sensor: [Outside humidity]
  scene: [Movie night]
  script: [Stealth mode]
  todo: [Shopping list]
  weather: [New York]
areas:
  - Kitchen
  - Bedroom
  - Office
  - {name: Living room, aliases: [lounge]}
floors: [Upstairs, Ground floor]
