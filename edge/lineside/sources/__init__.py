"""The thin I/O around the protocols. A kind's module is imported only when a configuration names it."""

KINDS = {
    "open-protocol": "lineside.sources.open_protocol:OpenProtocolSettings",
    "rexroth-folder": "lineside.sources.rexroth_folder:RexrothFolderSettings",
    "transducer": "lineside.sources.transducer:TransducerSettings",
    "modbus-curve": "lineside.sources.modbus_curve:ModbusCurveSettings",
    "gauge": "lineside.sources.gauge:GaugeSettings",
    "modbus": "lineside.sources.modbus:ModbusSettings",
    "scanner": "lineside.sources.scanner:ScannerSettings",
    "gpio-button": "lineside.sources.gpio_button:GpioButtonSettings",
    "modbus-button": "lineside.sources.modbus_button:ModbusButtonSettings",
}
