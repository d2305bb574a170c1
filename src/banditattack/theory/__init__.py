"""Budgets, failure probabilities and Definition 3: analyses of a learner or an attack."""
