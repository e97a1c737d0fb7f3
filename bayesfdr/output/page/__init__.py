"""Offline pages: their templates and scripts, and the packing of their data."""
