"""Batched tasks, the catalogue of measurements, the sensing core and its views."""
