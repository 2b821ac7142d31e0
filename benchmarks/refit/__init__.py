"""Scores the cost model against a campaign's timings, and fits its table to them (docs/campaign.md)."""
