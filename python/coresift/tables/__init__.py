"""Frames and arrays in, a numeric matrix out, and the user's own rows back."""
