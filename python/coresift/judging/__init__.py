"""What a selection is worth, on rows that it did not see."""
