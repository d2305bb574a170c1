"""Who chooses: one file for each family of learners."""
