"""Compiled samplers, built from _ext/. Only `_models` imports them."""
