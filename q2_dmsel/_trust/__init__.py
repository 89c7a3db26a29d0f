"""Evidence about a user's own study: calibration with decoys, power, and simulated studies with their scores."""
