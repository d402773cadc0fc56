"""A grammar with 400 device names, numbers from 1 to 1,500, and one lonely sentence."""

ROOMS = """kitchen bedroom bathroom hallway garage garden office attic basement porch pantry nursery library
balcony laundry studio workshop terrace cellar lounge"""
THINGS = """light lamp fan heater speaker radio television camera blind curtain socket sprinkler purifier
humidifier printer clock kettle charger projector thermostat"""

GRAMMAR = {
    "language": "en",
    "intents": {
        "Switch": {"data": [{"sentences": ["(turn|switch) {state} the {device}"]}]},
        "SetPower": {"data": [{"sentences": ["set the {device} to {watts} [watts]"]}]},
        "GoodNight": {"data": [{"sentences": ["good night"]}]},
    },
    "lists": {
        "state": {"values": ["on", "off"]},
        "device": {"values": [f"{room} {thing}" for room in ROOMS.split() for thing in THINGS.split()]},
        "watts": {"range": {"from": 1, "to": 1_500}},
    },
}
