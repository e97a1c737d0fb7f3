"""Studies made of many analyses."""
