"""Predicts the times of the launches that a dry run captured (docs/estimate.md).

`counting` asks the library about one launch, `predicting` times one configuration in a worker, and `choosing`
finds each side's best.
"""
