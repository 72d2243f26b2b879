"""The learners that rows are chosen for: the user's own, our ready-made ones, and their metrics."""
