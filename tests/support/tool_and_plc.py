"""A controller and a PLC's registers on loopback, in the test's own process."""

from lineside.simulators.modbus.memory import Memory
from lineside.simulators.modbus.server import UnitServer
from lineside.simulators.open_protocol.controller import Controller


async def plug_in():
    """Gives the PLC's memory, the controller and the PLC, both listening."""
    memory = Memory()
    tool, plc = Controller(), UnitServer({1: memory}, say=lambda **facts: None)
    await tool.plug()
    await plc.plug()
    return memory, tool, plc
