"""NumPy-in, NumPy-out functions over the Rust extension."""
