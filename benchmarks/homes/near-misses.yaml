# Sentences that the homes beside this file must reject. A language model wrote them. In each language: two negations,
# a question, a statement, a number out of range, an unlisted device, an unlisted area, and a condition.
de:
  - mach die Lampe nicht aus
  - öffne das Garagentor nicht
  - wer hat das Garagentor geöffnet
  - die Lampe ist zu hell
  - stelle die Lampe auf zweihundert Prozent
  - öffne das Gartentor
  - mach das Licht im Keller an
  - öffne das Garagentor morgen früh
es:
  - no abras la puerta del garaje
  - no apagar la lámpara
  - quién abrió la puerta del garaje
  - la lámpara está rota
  - pon el brillo de la lámpara al doscientos por ciento
  - abre la puerta del jardín
  - enciende las luces del baño
  - abre la puerta del garaje mañana
fr:
  - n'ouvre pas la porte du garage
  - allume pas la lampe
  - qui a ouvert la porte du garage
  - la lampe est cassée
  - allume la lampe à deux cents pour cent
  - ouvre la porte du jardin
  - allume la lumière de la cave
  - ouvre la porte du garage demain
it:
  - non aprire la porta del garage
  - non accendere la lampada
  - chi ha aperto la porta del garage
  - la lampada è rotta
  - imposta la luminosità della lampada al duecento per cento
  - apri la porta del giardino
  - accendi le luci in bagno
  - apri la porta del garage domani
nl:
  - doe de garagedeur niet open
  - ontgrendel de voordeur niet
  - wie heeft de garagedeur geopend
  - de lamp is kapot
  - zet de lamp op tweehonderd procent
  - ontgrendel de achterdeur
  - doe de lampen in de kelder aan
  - doe de garagedeur morgen open
