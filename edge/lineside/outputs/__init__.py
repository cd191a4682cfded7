"""Lights, the PLC and MQTT. A kind's module is imported only when a configuration names it."""

LIGHT_KINDS = {
    "usb-tower": "lineside.outputs.usb_tower:UsbTowerSettings",
    "modbus-coils": "lineside.outputs.modbus_coils:ModbusCoilsSettings",
    "waveshare-relay": "lineside.outputs.waveshare:WaveshareSettings",
    "patlite": "lineside.outputs.patlite:PatliteSettings",
    "gpio": "lineside.outputs.gpio:GpioSettings",
}
PLC_KINDS = {"modbus": "lineside.outputs.plc:PlcSettings"}
