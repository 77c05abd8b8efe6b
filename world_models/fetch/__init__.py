"""The sentence tracker: one score of a sentence against detections, and its uses."""
