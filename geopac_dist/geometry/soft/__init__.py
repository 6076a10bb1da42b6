"""Soft hyperplanes: their loss, and its minimisation. Every machine computes the same bits."""
