"""Calibrating a scheme on a sensor's finger images."""
