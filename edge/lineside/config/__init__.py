"""The configuration: one TOML file, checked in full before any device is opened."""

from lineside.config.loader import data_dir, load, load_to_run, parse, with_taught
from lineside.config.shapes import Config

__all__ = ["Config", "data_dir", "load", "load_to_run", "parse", "with_taught"]
