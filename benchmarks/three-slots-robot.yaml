# A second grammar in the shape of Fluent Speech Commands, with other words and slot names, and shorter sentences.
language: en
intents:
  Order:
    data:
      - sentences:
          - "{task} the [{colour}] {item}"
          - "{task} [{colour}] {item}[ please]"
lists:
  task:
    values:
      - {in: "(fetch|bring)", out: fetch}
      - {in: "(lift|pick up)", out: lift}
      - {in: "(drop|put down)", out: drop}
      - {in: "(find|look for)", out: find}
      - {in: "(wash|clean)", out: wash}
      - weigh
  item:
    values: [box, bottle, basket, cup, cap, plate, towel, hammer, ladder, bucket]
  colour:
    values: [red, green, blue, black]
