"""Bayesian variable selection for microbiome data."""
