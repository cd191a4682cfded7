"""The way to a Modbus device, for sources, lights and the PLC alike: connection settings, the bus, and a unit on it."""
