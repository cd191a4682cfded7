"""The configuration: one TOML file, checked in full before any device is opened."""

from lineside.config.loader import data_dir, load, parse
from lineside.config.shapes import CheckConfig, Config, StationConfig

__all__ = ["CheckConfig", "Config", "StationConfig", "data_dir", "load", "parse"]
