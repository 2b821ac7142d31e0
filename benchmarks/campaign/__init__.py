"""All that the project measures on a GPU, within a budget and into one lasting file (docs/campaign.md)."""
