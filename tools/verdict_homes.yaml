# The homes that fit_home_verdict.py draws sentences from. A language model wrote the names.
- language: es
  devices:
    {light: [Flexo, Foco del jardín, Aplique], cover: [Toldo grande, Portón], lock: [Puerta trasera], fan: [Extractor],
     switch: [Cafetera, Enchufe del router], media_player: [Sonos], climate: [Caldera], scene: [Cena], todo: [Recados]}
  areas: [Comedor, Baño, Terraza, Pasillo]
  floors: [Sótano, Ático]
- language: fr
  devices:
    {light: [Veilleuse, Spots du jardin, Applique], cover: [Portail, Velux], lock: [Serrure arrière], fan: [Hotte],
     switch: [Cafetière, Chauffe-eau], media_player: [Chromecast], climate: [Chaudière], scene: [Dîner], todo: [Bricolage]}
  areas: [Salle de bain, Couloir, Terrasse, Buanderie]
  floors: [Sous-sol, Grenier]
- language: nl
  devices:
    {light: [Leeslamp, Tuinspots, Ledstrip], cover: [Zonnescherm, Poort], lock: [Achterdeur], fan: [Afzuigkap],
     switch: [Koffiezetapparaat, Boiler], media_player: [Sonos], climate: [Thermostaat], scene: [Diner], todo: [Taken]}
  areas: [Badkamer, Gang, Schuur, Eetkamer]
  floors: [Kelder, Zolder]
- language: pt
  devices:
    {light: [Candeeiro, Foco do jardim], cover: [Toldo, Portão], lock: [Porta das traseiras], fan: [Exaustor],
     switch: [Cafeteira, Tomada], media_player: [Chromecast], climate: [Caldeira], scene: [Jantar], todo: [Recados]}
  areas: [Varanda, Corredor, Despensa, Sala de jantar]
  floors: [Cave, Sótão]
- language: pl
  devices:
    {light: [Kinkiet, Lampka nocna], cover: [Markiza, Brama], lock: [Tylne drzwi], fan: [Okap],
     switch: [Ekspres, Czajnik], media_player: [Sonos], climate: [Termostat], scene: [Kolacja], todo: [Zadania]}
  areas: [Łazienka, Korytarz, Taras, Jadalnia]
  floors: [Piwnica, Poddasze]
- language: en
  devices:
    {light: [Night light, Garden spots, Hue strip], cover: [Awning, Side gate], lock: [Patio door], fan: [Extractor],
     switch: [Kettle, Water heater], media_player: [Sonos], climate: [Heat pump], scene: [Dinner], todo: [Errands]}
  areas: [Bathroom, Hallway, Porch, Dining room]
  floors: [Cellar, Attic]
