"""Running chains until their diagnostics pass."""
