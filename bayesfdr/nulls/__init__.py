"""Null data."""
