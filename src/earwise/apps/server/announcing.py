"""Announces the Wyoming service by zeroconf, so that Home Assistant offers to add it."""

import asyncio
import ipaddress
import logging
import re
import socket

log = logging.getLogger(__name__)

SERVICE_TYPE = "_wyoming._tcp.local."
MDNS_GROUPS = {4: "224.0.0.251", 6: "ff05::fb"}  # by IP version
MDNS_PORT = 5_353
MAX_HOST_CHARACTERS = 40  # A DNS label has at most 63.


async def announce(host: str, port: int) -> None:
    """Runs until it is cancelled, and then withdraws the service. A failure is only a warning."""
    try:
        from zeroconf import ServiceInfo
        from zeroconf.asyncio import AsyncZeroconf

        address = ipaddress.ip_address(host)
        host = _default_address(address.version) if address.is_unspecified else host
        # Home Assistant knows a service by this name, so it must be the same after a restart.
        machine = re.sub(r"[^a-z0-9]+", "-", socket.gethostname().partition(".")[0].lower())
        name = f"earwise-{machine[:MAX_HOST_CHARACTERS]}-{port}"
        service = ServiceInfo(
            SERVICE_TYPE, f"{name}.{SERVICE_TYPE}", port, server=f"{name}.local.", parsed_addresses=[host]
        )
        async with AsyncZeroconf(interfaces=[host]) as responder:
            await responder.async_register_service(service, allow_name_change=True)
            log.info("Announced by zeroconf as %s, at %s.", service.get_name(), host)
            await asyncio.Future()
    except Exception as error:  # The package's errors share no base class with those of the system.
        log.warning("Wyoming is not announced by zeroconf (%r). Add it to Home Assistant by hand.", error)


def _default_address(version: int) -> str:
    """This machine's address on the network that multicast goes to. Connecting by UDP sends nothing."""
    with socket.socket(socket.AF_INET if version == 4 else socket.AF_INET6, socket.SOCK_DGRAM) as probe:
        probe.connect((MDNS_GROUPS[version], MDNS_PORT))
        return probe.getsockname()[0]
