# A grammar that no default was chosen on. workshop-sentences.yaml has what is said to it.
language: en
intents:
  StartMachine:
    data:
      - sentences: ["(start|run) the {machine}"]
  StopMachine:
    data:
      - sentences: ["(stop|shut down) the {machine}"]
  SetSpeed:
    data:
      - sentences: ["set the {machine} to {speed} percent"]
  ArmAlarm:
    data:
      - sentences: ["arm the alarm in the {place}"]
  CloseGate:
    data:
      - sentences: ["close the {gate} gate"]
  LoadPallets:
    data:
      - sentences: ["load {count} pallets onto the truck"]
  ConnectCharger:
    data:
      - sentences: ["connect the charger"]
  RaisePlatform:
    data:
      - sentences: ["raise the platform by {count} inches"]
  HeaterOn:
    data:
      - sentences: ["switch on the heater in the {place}"]
  Order:
    data:
      - sentences: ["order more {material}"]
lists:
  machine: {values: [table saw, drill press, compressor, conveyor, dust extractor]}
  place: {values: [warehouse, paint shop, loading bay, canteen]}
  gate: {values: [north, east, main]}
  material: {values: [plywood, sandpaper, wood glue, copper wire]}
  speed: {range: {from: 10, to: 60, step: 10}}
  count: {range: {from: 2, to: 18}}
