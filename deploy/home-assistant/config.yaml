name: Earwise
slug: earwise
version: "0.3.0"
description: Speech to text for Assist, held to the commands of your home
arch: [aarch64, amd64]
homeassistant_api: true
discovery: [wyoming]
map: ["addon_config:rw"]
backup_exclude: ["*/cache/*"]
# Home Assistant reaches the port on the Supervisor's network. Wyoming has no authentication, so it is not published.
ports:
  10300/tcp: null
ports_description:
  10300/tcp: Wyoming, for clients other than this Home Assistant
options:
  preset: default
  fallback: sorry
  log: commands
  keep_clips: false
schema:
  preset: list(default|accurate|small)
  fallback: match(^(sorry|empty|text|tcp://.+)$)
  log: list(commands|private|off)
  keep_clips: bool
  max_clips: int(1,)?
  threshold: float(0,1)?
