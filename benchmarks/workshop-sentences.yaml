# Model-written. Only the first group holds sentences of workshop.yaml.
commands:
  - start the table saw
  - run the dust extractor
  - stop the conveyor
  - shut down the compressor
  - stop the drill press
  - set the conveyor to forty percent
  - set the drill press to fifty percent
  - set the compressor to ten percent
  - arm the alarm in the warehouse
  - arm the alarm in the paint shop
  - close the north gate
  - close the main gate
  - load sixteen pallets onto the truck
  - load three pallets onto the truck
  - connect the charger
  - raise the platform by thirteen inches
  - raise the platform by eight inches
  - switch on the heater in the canteen
  - switch on the heater in the loading bay
  - order more plywood
  - order more copper wire
  - order more sandpaper
questions:
  - did you start the table saw
  - is the conveyor at forty percent
  - who closed the north gate
  - should I order more plywood
  - is the heater on in the canteen
  - why stop the compressor
negations:
  - don't start the table saw
  - do not close the main gate
  - never stop the dust extractor
  - don't connect the charger
  - order no more sandpaper
  - please don't arm the alarm in the warehouse
corrections:
  - start the drill press, no, the table saw
  - close the east gate, actually leave it
  - order more wood glue, wait, never mind
  - load five, sorry, six pallets onto the truck
  - stop the conveyor, no, keep it going
  - connect the charger, cancel that
opposites:
  - disarm the alarm in the warehouse
  - open the north gate
  - unload four pallets onto the truck
  - disconnect the charger
  - lower the platform by six inches
  - switch off the heater in the canteen
unlisted values:
  - start the band saw
  - close the west gate
  - close the south gate
  - order more copper pipe
  - arm the alarm in the machine shop
  - stop the generator
numbers out of range:
  - load sixty pallets onto the truck
  - load twenty two pallets onto the truck
  - raise the platform by forty inches
  - set the conveyor to fifteen percent
  - set the compressor to ninety percent
  - set the drill press to fifty five percent
added qualifiers:
  - start the compressor at noon
  - close the main gate halfway
  - stop the second conveyor
  - order more plywood if it is cheap
  - switch on the heater in the canteen later
  - arm the alarm everywhere but in the warehouse
