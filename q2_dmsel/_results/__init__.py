"""From finished chains to a posterior, and from a posterior to a selection."""
