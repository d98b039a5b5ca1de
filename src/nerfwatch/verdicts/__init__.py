"""Tidy samples in, a verdict out."""
